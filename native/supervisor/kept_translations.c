#include "supervisor/kept_translations.h"

#include <cpuid.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <xxhash.h>

#include "bbcount/record/builder.h"
#include "bbcount/record/core/handoff.h"
#include "bbcount/translate/manifest.h"
#include "supervisor/inherited.h"
#include "support/array.h"
#include "support/map.h"

/* With these, the same code is translated in another way, or is patched. */
#define UNSUITED_OPTIONS (OPTION_PORTABLE | OPTION_CHAOS | OPTION_GUARD_HEAP)
/* Its manifest would be older than the one that is being built. */
#define WANTS_NO_MANIFEST UINT32_MAX

struct kept_translations {
    struct cache_folder *folder;
    int engine;
    uint64_t seed;      /* Of the keys. */
    struct map worths;  /* For each key that has been seen, 1 more than its latest manifest's. */
    struct map checked; /* By key: see cache_folder_find. */

    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock; /* Over the rest. */
    pthread_cond_t changed;
    ARRAY(uint64_t) queue; /* The keys that have a manifest to build. */
    bool is_finishing;
};

static uint64_t hash_of_processor(uint64_t seed)
{
    unsigned words[7] = {0}, unused;
    __get_cpuid(1, &words[0], &unused, &words[1], &words[2]);
    __get_cpuid_count(7, 0, &words[3], &words[4], &words[5], &words[6]);
    return XXH3_64bits_withSeed(words, sizeof(words), seed);
}

struct kept_translations *kept_translations_start(struct cache_folder *folder, int engine,
                                                  unsigned options)
{
    struct stat status;
    if (!folder || options & UNSUITED_OPTIONS || fstat(engine, &status) < 0)
        return NULL;
    struct kept_translations *kept = allocate(sizeof(*kept));
    kept->folder = folder;
    kept->engine = engine;
    kept->seed = cache_folder_hash_version(&status, hash_of_processor(options & OPTION_FAR_CODE));
    pthread_mutex_init(&kept->lock, NULL);
    pthread_cond_init(&kept->changed, NULL);
    return kept;
}

static char *name_of(uint64_t key, const char *kind)
{
    return format_text("%016" PRIx64 ".%s", key, kind);
}

/* Its parent's standard streams are taken, so none of the three is one. */
static _Noreturn void become_builder(int engine, int manifest, int image)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (dup2(manifest, STDIN_FILENO) >= 0 && dup2(image, STDOUT_FILENO) >= 0) {
        inherited_close_all_but((int[]){STDIN_FILENO, STDOUT_FILENO, engine}, 3);
        syscall(SYS_execveat, engine, "", (const char *[]){"usample-builder", NULL},
                (const char *[]){BUILDER_VARIABLE, NULL}, AT_EMPTY_PATH);
    }
    _exit(EXIT_FAILURE);
}

static bool run_builder(int engine, int manifest, int image)
{
    pid_t builder = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (builder == 0)
        become_builder(engine, manifest, image); /* NOLINT(clang-analyzer-unix.Vfork) */
    int status;
    return builder > 0 && waitpid(builder, &status, 0) == builder && status == 0;
}

static void build(struct kept_translations *kept, uint64_t key)
{
    AUTO_DRAFT struct cache_draft image = cache_draft_start(kept->folder);
    AUTO_FREE char *manifest_name = name_of(key, "manifest"), *image_name = name_of(key, "image");
    AUTO_CLOSE int manifest =
        image.fd < 0 ? -1 : cache_folder_find(kept->folder, manifest_name, &(uint64_t){0});
    /* First, so that other recordings do not build it too. */
    cache_folder_remove(kept->folder, manifest_name);
    if (manifest >= 0 && run_builder(kept->engine, manifest, image.fd))
        cache_draft_publish(&image, image_name);
}

static void *build_queue(void *argument)
{
    struct kept_translations *kept = argument;
    pthread_mutex_lock(&kept->lock);
    /* The first is built however short the recording is, or some never would be. */
    for (size_t next = 0; next == 0 || !kept->is_finishing;) {
        if (next == kept->queue.count) {
            pthread_cond_wait(&kept->changed, &kept->lock);
            continue;
        }
        uint64_t key = kept->queue.items[next++];
        pthread_mutex_unlock(&kept->lock);
        build(kept, key);
        pthread_mutex_lock(&kept->lock);
    }
    pthread_mutex_unlock(&kept->lock);
    return NULL;
}

static void add_to_queue(struct kept_translations *kept, uint64_t key)
{
    pthread_mutex_lock(&kept->lock);
    ARRAY_PUSH(&kept->queue, key);
    pthread_mutex_unlock(&kept->lock);
    pthread_cond_signal(&kept->changed);
    if (!kept->has_thread)
        kept->has_thread = pthread_create(&kept->thread, NULL, build_queue, kept) == 0;
}

void kept_translations_finish(struct kept_translations *kept)
{
    if (!kept || !kept->has_thread)
        return;
    pthread_mutex_lock(&kept->lock);
    kept->is_finishing = true;
    pthread_mutex_unlock(&kept->lock);
    pthread_cond_signal(&kept->changed);
    pthread_join(kept->thread, NULL);
}

uint64_t kept_translations_expect(struct kept_translations *kept, int file)
{
    struct stat status;
    if (!kept || fstat(file, &status) < 0 || !cache_folder_suits(&status))
        return 0;
    uint64_t key = cache_folder_hash_version(&status, kept->seed);
    if (!key || map_get(&kept->worths, key))
        return key;
    AUTO_FREE char *name = name_of(key, "manifest");
    bool has_manifest = faccessat(kept->folder->fd, name, F_OK, 0) == 0;
    map_put(&kept->worths, key, (has_manifest ? WANTS_NO_MANIFEST : 0) + 1UL);
    if (has_manifest)
        add_to_queue(kept, key);
    return key;
}

int kept_translations_open(struct kept_translations *kept, uint64_t key)
{
    if (!key)
        return -1;
    AUTO_FREE char *name = name_of(key, "image");
    uint64_t checked = map_get(&kept->checked, key);
    int image = cache_folder_find(kept->folder, name, &checked);
    if (image >= 0)
        map_put(&kept->checked, key, checked);
    return image;
}

uint32_t kept_translations_worth(struct kept_translations *kept, uint64_t key)
{
    return key ? map_get(&kept->worths, key) - 1 : WANTS_NO_MANIFEST;
}

void kept_translations_leave(struct kept_translations *kept, uint64_t key, uint32_t worth,
                             int manifest)
{
    struct stat status;
    if (worth <= kept_translations_worth(kept, key) || fcntl(manifest, F_GET_SEALS) < 0 ||
        fstat(manifest, &status) < 0 || status.st_uid != geteuid() ||
        (size_t)status.st_size > MANIFEST_MOST_BYTES)
        return;
    map_put(&kept->worths, key, worth + 1UL);
    AUTO_DRAFT struct cache_draft draft = cache_draft_start(kept->folder);
    AUTO_FREE char *name = name_of(key, "manifest");
    if (draft.fd >= 0 &&
        sendfile(draft.fd, manifest, &(off_t){0}, status.st_size) == status.st_size)
        cache_draft_publish(&draft, name);
}
