/* ferry-mpiexec: reads the command line of an MPI's mpiexec, and runs the job as `ferry run` does.
 */
#include "command.h"
#include "mpiexec/hosts.h"
#include "run/run.h"

#include <ferry/ferry.h>

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: ferry-mpiexec -n N [OPTION...] PROGRAM [ARGUMENT...] [: -n N [OPTION...] PROGRAM "
    "...]\n\n"
    "Starts an MPI program's ranks on this host, on Ferry's MPI library. For other hosts, put\n"
    "`ferry exec` between their launcher and the program. Options take one dash or two.\n\n"
    "For the program that follows:\n"
    "  -n, -np N           how many ranks; else -ppn, or the slots of the hosts\n"
    "  -ppn N              the same, as there is one host\n"
    "  -host LIST          this host, as NAME or NAME:SLOTS\n"
    "  -hostfile FILE      a file that names this host\n"
    "  -wdir FOLDER        start it there\n"
    "  -env NAME VALUE     set a variable for it\n"
    "For the whole job:\n"
    "  -genv NAME VALUE    set a variable; so does -x NAME=VALUE\n"
    "  --bind-to none      leave ranks unbound; with any other place, each gets its own cores\n"
    "  --backend, --bind, --grace, --mpirun   as for `ferry run`\n"
    "  -h, --help          this text\n"
    "--oversubscribe, --allow-run-as-root, --map-by and -genvall are accepted, and not needed.\n";

/* Those that `ferry run` has too go by its letters. */
typedef enum {
    RANKS = 'n',
    BACKEND = 'b',
    BIND = 'c',
    GRACE = 'g',
    MPIRUN = 'm',
    PER_HOST = 256,
    HOSTS,
    HOST_FILE,
    FOLDER,
    OWN_VARIABLE,
    JOB_VARIABLE,
    EXPORT,
    MCA,
    BIND_TO,
    MAP_BY,
    NEEDLESS_WITH_VALUE,
    NEEDLESS, /* from here on they take no value */
    VERSION,
    HELP,
    UNKNOWN
} option;

/* Only whole names count: getopt's abbreviations would take another mpiexec's -l for -launcher. */
static const struct {
    option meaning;
    const char *names;
} options[] = {
    {RANKS, "n np c ranks"},
    {BACKEND, "backend"},
    {BIND, "bind"},
    {GRACE, "grace"},
    {MPIRUN, "mpirun"},
    {PER_HOST, "ppn perhost npernode N"},
    {HOSTS, "host hosts H"},
    {HOST_FILE, "hostfile machinefile f"},
    {FOLDER, "wdir wd"},
    {OWN_VARIABLE, "env"},
    {JOB_VARIABLE, "genv"},
    {EXPORT, "x"},
    {MCA, "mca gmca"},
    {BIND_TO, "bind-to"},
    {MAP_BY, "map-by"},
    {NEEDLESS_WITH_VALUE, "envlist genvlist launcher rank-by"},
    {NEEDLESS, "oversubscribe allow-run-as-root use-hwthread-cpus envall genvall q quiet"},
    {VERSION, "version V"},
    {HELP, "help h"},
};

typedef struct {
    char **words; /* that are yet to be read */
    job wanted;
    job_part *part;       /* the one that is being read */
    long per_host, slots; /* of that part, or 0 */
    char *made;           /* where the next NAME=VALUE is put together */
} reader;

static bool is_among(const char *word, size_t length, const char *names)
{
    for (; *names; names += strspn(names, " ")) {
        if (strcspn(names, " ") == length && strncmp(names, word, length) == 0)
            return true;
        names += strcspn(names, " ");
    }
    return false;
}

/* *value is what the word holds after its name, as in --np=4 or -n4, or NULL. */
static option find_option(char *word, char **value)
{
    word += word[1] == '-' ? 2 : 1;
    const bool is_joined = word[0] == 'n' && isdigit((unsigned char)word[1]);
    const size_t length = is_joined ? 1 : strcspn(word, "=");
    *value = word[length] ? word + length + !is_joined : NULL;
    for (size_t i = 0; i < sizeof options / sizeof *options; i++)
        if (is_among(word, length, options[i].names))
            return options[i].meaning;
    return UNKNOWN;
}

/* The value may be the next word. -x with a bare name passes on a variable, as is done for all. */
static int read_variable(reader *in, option meaning, const char *word, const char *name)
{
    const bool is_whole = meaning != MCA && strchr(name, '=');
    if (!*name || *name == '=' || (!is_whole && meaning != EXPORT && !*in->words))
        return command_misuse("%s takes a name and a value", word);
    if (!is_whole && meaning == EXPORT)
        return GO_ON;
    char *const variable = in->made;
    in->made = stpcpy(stpcpy(variable, meaning == MCA ? "OMPI_MCA_" : ""), name);
    if (!is_whole)
        in->made = stpcpy(stpcpy(in->made, "="), *in->words++);
    in->made++;
    program *const own = &in->part->program;
    if (meaning != OWN_VARIABLE)
        return putenv(variable) == 0 ? GO_ON : command_fail("out of memory");
    own->variables[own->variable_count++] = variable;
    return GO_ON;
}

static int read_placement(reader *in, option meaning, const char *word, char *value)
{
    static const char places[] = "none core hwthread socket package numa l1cache l2cache l3cache";
    if (meaning == BIND_TO) {
        in->wanted.binds = strncmp(value, "none", strlen("none")) != 0;
        return is_among(value, strcspn(value, ":"), places)
                   ? GO_ON
                   : command_misuse("%s takes one of: %s; not '%s'", word, places, value);
    }
    /* Of all mappings, only ppr:N:node says anything about one host. */
    if (strncmp(value, "ppr:", strlen("ppr:")) != 0 || !strstr(value, ":node"))
        return GO_ON;
    char *count = value + strlen("ppr:");
    return run_read_ranks(word, strsep(&count, ":"), &in->per_host);
}

static int apply(reader *in, option meaning, const char *word, char *value)
{
    switch (meaning) {
    case RANKS:
        return run_read_ranks(word, value, &in->part->ranks);
    case PER_HOST:
        return run_read_ranks(word, value, &in->per_host);
    case HOSTS:
        return hosts_read_list(value, &in->slots) ? GO_ON : EXIT_USAGE;
    case HOST_FILE:
        return hosts_read_file(value, &in->slots) ? GO_ON : EXIT_USAGE;
    case FOLDER:
        in->part->program.folder = value;
        return GO_ON;
    case OWN_VARIABLE:
    case JOB_VARIABLE:
    case EXPORT:
    case MCA:
        return read_variable(in, meaning, word, value);
    case BIND_TO:
    case MAP_BY:
        return read_placement(in, meaning, word, value);
    case NEEDLESS_WITH_VALUE:
    case NEEDLESS:
        return GO_ON;
    case VERSION:
        return printf("ferry-mpiexec (Ferry) %s\n", ferry_version()) < 0;
    case HELP:
        return fputs(help, stdout) < 0;
    default:
        return run_read_option((int)meaning, value, &in->wanted);
    }
}

static int read_option(reader *in)
{
    char *const word = *in->words++;
    char *value = NULL;
    const option meaning = find_option(word, &value);
    if (meaning == UNKNOWN || (meaning >= NEEDLESS && value))
        return command_misuse("there is no option %s", word);
    if (meaning < NEEDLESS && !value && !*in->words)
        return command_misuse("%s needs a value", word);
    return apply(in, meaning, word, meaning < NEEDLESS && !value ? *in->words++ : value);
}

/* Reads a program with its options, and the colon after it. */
static int read_part(reader *in)
{
    in->per_host = in->slots = 0;
    while (*in->words && **in->words == '-' && strcmp(*in->words, "--") != 0) {
        const int status = read_option(in);
        if (status != GO_ON)
            return status;
    }
    in->words += *in->words && strcmp(*in->words, "--") == 0;
    job_part *const part = in->part;
    part->program.command = in->words;
    while (*in->words && strcmp(*in->words, ":") != 0)
        in->words++;
    if (in->words == part->program.command)
        return command_misuse("give the program to run, as in: ferry-mpiexec -n 4 ./program");
    if (part->ranks == 0)
        part->ranks = in->per_host ? in->per_host : in->slots;
    if (part->ranks == 0)
        return command_misuse("give the number of ranks before the program, as in: ferry-mpiexec "
                              "-n 4 %s",
                              *part->program.command);
    if (part->ranks > MOST_RANKS - in->wanted.ranks)
        return command_misuse("a job has %d ranks at most", MOST_RANKS);
    in->wanted.ranks += (int)part->ranks;
    return GO_ON;
}

static int read_and_run(reader *in, char **variables)
{
    for (;; *in->words++ = NULL) {
        in->part = &in->wanted.parts[in->wanted.part_count++];
        in->part->program = (program){.variables = variables, .loads_mpi = true};
        const int status = read_part(in);
        if (status != GO_ON)
            return status;
        variables += in->part->program.variable_count;
        if (!*in->words)
            return job_run(&in->wanted);
    }
}

int main(int argc, char **argv)
{
    command_begin("ferry-mpiexec");
    /* No line has more programs or variables than words. The environment keeps the texts. */
    static reader in;
    static char *texts;
    size_t bytes = 1;
    for (int i = 1; i < argc; i++)
        bytes += strlen(argv[i]) + sizeof "OMPI_MCA_";
    char **const variables = (char **)calloc((size_t)argc, sizeof *variables);
    in = (reader){.words = argv + 1, .wanted = JOB_DEFAULTS, .made = texts = malloc(bytes)};
    in.wanted.parts = calloc((size_t)argc, sizeof *in.wanted.parts);
    const int status = variables && texts && in.wanted.parts ? read_and_run(&in, variables)
                                                             : command_fail("out of memory");
    free((void *)variables);
    return command_end(status);
}
