/* A host's thread pool, small but whole: pool_parallel_for is an attnkit_parallel_for_fn. */
#ifndef EXAMPLES_THREAD_POOL_H
#define EXAMPLES_THREAD_POOL_H

#include <pthread.h>

#include <attnkit/attnkit.h>

typedef struct {
    pthread_mutex_t lock; /* guards every field below `threads` */
    pthread_cond_t has_tasks, all_done;
    pthread_t threads[ATTNKIT_MAX_THREADS];
    int32_t started;  /* threads, besides the caller's */
    int32_t numbered; /* of those, how many have taken a worker number */
    bool stopping;
    attnkit_task_fn run;
    void *job;
    int64_t next, finished, task_count;
    int64_t phases; /* calls of pool_parallel_for so far */
} thread_pool;

/* Takes tasks in order until none is left. The lock is held on entry and on return. */
static inline void pool_drain(thread_pool *pool, int32_t worker)
{
    while (pool->next < pool->task_count) {
        const attnkit_task_fn run = pool->run;
        void *job = pool->job;
        const int64_t task = pool->next++;
        pthread_mutex_unlock(&pool->lock);
        run(job, task, worker);
        pthread_mutex_lock(&pool->lock);
        if (++pool->finished == pool->task_count)
            pthread_cond_signal(&pool->all_done);
    }
}

static inline void *pool_thread(void *opaque)
{
    thread_pool *pool = opaque;
    pthread_mutex_lock(&pool->lock);
    const int32_t worker = ++pool->numbered;
    while (!pool->stopping) {
        if (pool->next < pool->task_count)
            pool_drain(pool, worker);
        else
            pthread_cond_wait(&pool->has_tasks, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* The calling thread works too, as worker 0. */
static inline void pool_parallel_for(void *user_data, attnkit_task_fn run, void *job,
                                     int64_t task_count)
{
    thread_pool *pool = user_data;
    pthread_mutex_lock(&pool->lock);
    pool->run = run;
    pool->job = job;
    pool->next = pool->finished = 0;
    pool->task_count = task_count;
    pool->phases++;
    pthread_cond_broadcast(&pool->has_tasks);
    pool_drain(pool, 0);
    while (pool->finished < task_count)
        pthread_cond_wait(&pool->all_done, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

/* Starts a zeroed pool. Returns its workers: fewer than asked if the system refuses a thread. */
static inline int32_t pool_start(thread_pool *pool, int32_t workers)
{
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->has_tasks, NULL);
    pthread_cond_init(&pool->all_done, NULL);
    while (pool->started + 1 < workers &&
           pthread_create(&pool->threads[pool->started], NULL, pool_thread, pool) == 0)
        pool->started++;
    return pool->started + 1;
}

static inline void pool_stop(thread_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->has_tasks);
    pthread_mutex_unlock(&pool->lock);
    for (int32_t i = 0; i < pool->started; i++)
        pthread_join(pool->threads[i], NULL);
}

#endif
