/* The conformance suite as a program that needs only libferry. */
#include "driver.h"

int main(int argc, char **argv)
{
    return suite_main(argc, argv, &suite_host_memory);
}
