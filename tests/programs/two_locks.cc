// Usage: two_locks KIND ROUNDS. Threads wait for two locks, about 3 to 1, beside a pool that idles.
// It prints the microseconds that it waited for each. KIND is mutex, rwlock or timed.
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <semaphore.h>
#include <shared_mutex>
#include <string>
#include <thread>
#include <vector>

#define APART extern "C" __attribute__((noinline))

using Clock = std::chrono::steady_clock;

struct Lock {
	std::shared_mutex shared;
	std::timed_mutex plain;
};

static std::string kind;
static sem_t is_held, is_done;
Lock heavy_lock;

static void acquire(Lock &lock, bool is_holder)
{
	if (kind == "rwlock")
		is_holder ? lock.shared.lock() : lock.shared.lock_shared();
	else if (kind == "timed")
		lock.plain.try_lock_for(std::chrono::minutes(1));
	else
		lock.plain.lock();
}

static void release(Lock &lock)
{
	kind == "rwlock" ? lock.shared.unlock() : lock.plain.unlock();
}

static inline __attribute__((always_inline)) void hold(Lock &lock, int milliseconds)
{
	acquire(lock, true);
	sem_post(&is_held);
	std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
	release(lock);
	sem_wait(&is_done);
}

APART void hold_heavy(Lock &lock)
{
	hold(lock, 30);
}

APART void hold_light(Lock &lock)
{
	hold(lock, 10);
}

APART double wait_for(Lock &lock)
{
	sem_wait(&is_held);

	const auto start = Clock::now();

	acquire(lock, false);

	const std::chrono::duration<double, std::micro> waited = Clock::now() - start;

	release(lock);
	sem_post(&is_done);
	return waited.count();
}

APART void idle_worker()
{
	static auto *mutex = new std::mutex;
	static auto *work = new std::condition_variable;
	std::unique_lock<std::mutex> guard(*mutex);

	work->wait(guard, [] { return false; });
}

int main(int, char **argv)
{
	const int rounds = std::stoi(argv[2]);
	Lock *light_lock = new Lock;
	double heavy = 0, light = 0;

	kind = argv[1];
	sem_init(&is_held, 0, 0);
	sem_init(&is_done, 0, 0);
	for (int i = 0; i < 3; i++) {
		std::thread(idle_worker).detach();
		std::this_thread::sleep_for(std::chrono::milliseconds(20));
	}

	std::thread waiter([&] {
		for (int i = 0; i < rounds; i++) {
			heavy += wait_for(heavy_lock);
			light += wait_for(*light_lock);
		}
	});

	for (int i = 0; i < rounds; i++) {
		hold_heavy(heavy_lock);
		hold_light(*light_lock);
	}
	waiter.join();
	printf("%.0f %.0f %p\n", heavy, light,
	       kind == "rwlock" ? (void *)&light_lock->shared : (void *)&light_lock->plain);
}
