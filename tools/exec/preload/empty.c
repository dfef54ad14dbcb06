/* The source of the libraries that need a name and no code. */
typedef int c_forbids_an_empty_file;
