/* A plugin that is whole, or has the one trait that the build names. The loader only looks at its
 * slots, and calls none but redirect() and available(). */
#include <ferry/plugin.h>

#include <signal.h>

#define STRING_(word) #word
#define STRING(word) STRING_(word)

/* The values of TRAIT. */
enum {
    whole,
    second,
    offload,
    device,
    booter,
    older,
    newer,
    future,
    sizeless,
    nameless,
    kindless,
    no_cancel,
    no_abort,
    half_windows,
    bad_default,
    unavailable,
    mute,
    front,
    astray,
    meddler,
    no_symbol,
    orphan
};

static ferry_status open_instance(ferry_view *view)
{
    return view ? FERRY_OK : FERRY_ERR_ARGUMENT;
}

static ferry_status close_instance(ferry_instance *instance, bool failed)
{
    return instance || failed ? FERRY_OK : FERRY_ERR_ARGUMENT;
}

static ferry_status start(ferry_transfer *transfer)
{
    return transfer ? FERRY_AGAIN : FERRY_ERR_ARGUMENT;
}

static bool look(ferry_transfer *transfer)
{
    return !transfer;
}

static bool progress(ferry_instance *instance)
{
    return !instance;
}

static ferry_status put(ferry_access *access)
{
    return access ? FERRY_DECLINED : FERRY_ERR_ARGUMENT;
}

static ferry_status boot(const ferry_instance *instance, ferry_boot *ranks)
{
    return instance && ranks ? FERRY_DECLINED : FERRY_ERR_ARGUMENT;
}

static ferry_status available(const ferry_instance *instance)
{
    if (TRAIT == unavailable)
        return instance->core->error(FERRY_DECLINED, "there is no card on rail %s",
                                     instance->settings[0].text);
    if (TRAIT == meddler)
        (void)signal(SIGUSR2, SIG_IGN);
    return TRAIT == mute ? FERRY_ERR_TRANSPORT : FERRY_OK;
}

static ferry_status redirect(const ferry_instance *instance, const char **file)
{
    if (instance->settings[0].number == 0)
        return instance->core->error(FERRY_ERR_PLUGIN, "no build suits rail 0");
    *file = TRAIT == front ? "libferry-front-back.so" : "nowhere.so";
    return FERRY_OK;
}

__attribute__((constructor)) static void meddle(void)
{
    static char stack[65536];
    if (TRAIT != meddler)
        return;
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    (void)sigprocmask(SIG_BLOCK, &blocked, NULL);
    (void)sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    (void)signal(SIGHUP, SIG_IGN);
}

static const ferry_setting settings[] = {{.name = "rail",
                                          .default_value = TRAIT == bad_default ? "many" : "1",
                                          .type = FERRY_SETTING_INTEGER}};

enum { CARRIES = TRAIT != offload && TRAIT != booter && TRAIT != front };

/* A newer table has slots that this header lacks. */
__attribute__((visibility("default"))) const struct {
    ferry_plugin_descriptor known;
    bool (*later[4])(ferry_instance *instance);
} specimen __asm__(SYMBOL) = {
    .known = {.abi = TRAIT == future ? 7 : FERRY_PLUGIN_ABI,
              .size = TRAIT == older      ? offsetof(ferry_plugin_descriptor, wait)
                      : TRAIT == newer    ? sizeof specimen
                      : TRAIT == sizeless ? 0
                                          : sizeof(ferry_plugin_descriptor),
              .name = TRAIT == nameless ? NULL : STRING(TRAIT),
              .kind = TRAIT == offload    ? FERRY_PLUGIN_OFFLOAD
                      : TRAIT == device   ? FERRY_PLUGIN_DEVICE
                      : TRAIT == booter   ? FERRY_PLUGIN_BOOT
                      : TRAIT == kindless ? (ferry_plugin_kind)0
                                          : FERRY_PLUGIN_TRANSPORT,
              .setting_count = 1,
              .settings = settings,
              .redirect = TRAIT == front || TRAIT == astray ? redirect : NULL,
              .available = available,
              .boot = boot,
              .open = TRAIT == booter ? NULL : open_instance,
              .close = TRAIT == booter ? NULL : close_instance,
              .attach = TRAIT == no_abort ? open_instance : NULL,
              .isend = CARRIES ? start : NULL,
              .irecv = CARRIES ? start : NULL,
              .probe = CARRIES ? look : NULL,
              .cancel = CARRIES && TRAIT != no_cancel ? look : NULL,
              .progress = CARRIES ? progress : NULL,
              /* The older table ends before this, so the loader must not see it. */
              .put = TRAIT == half_windows || TRAIT == older ? put : NULL},
    .later = {progress, progress, progress, progress}};
