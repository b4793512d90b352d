// Usage: two_locks KIND ROUNDS. It does what two_locks.cc does. KIND is mutex, read or write.
use std::sync::mpsc::{channel, Receiver, Sender};
use std::sync::{Condvar, Mutex, RwLock};
use std::thread;
use std::time::{Duration, Instant};

pub struct Lock {
    plain: Mutex<()>,
    shared: RwLock<()>,
}

#[no_mangle]
#[allow(non_upper_case_globals)]
pub static heavy_lock: Lock = Lock { plain: Mutex::new(()), shared: RwLock::new(()) };

struct Turns(Sender<()>, Receiver<()>);

#[inline(always)]
fn hold(lock: &Lock, turns: &Turns, milliseconds: u64) {
    let guards = (lock.plain.lock(), lock.shared.write());
    turns.0.send(()).unwrap();
    thread::sleep(Duration::from_millis(milliseconds));
    drop(guards);
    turns.1.recv().unwrap();
}

#[no_mangle]
#[inline(never)]
fn hold_heavy(lock: &Lock, turns: &Turns) {
    hold(lock, turns, 30);
}

#[no_mangle]
#[inline(never)]
fn hold_light(lock: &Lock, turns: &Turns) {
    hold(lock, turns, 10);
}

#[inline(never)]
fn wait_for(lock: &Lock, kind: &str, turns: &Turns) -> Duration {
    turns.1.recv().unwrap();
    let start = Instant::now();
    match kind {
        "read" => drop(lock.shared.read()),
        "write" => drop(lock.shared.write()),
        _ => drop(lock.plain.lock()),
    }
    let waited = start.elapsed();
    turns.0.send(()).unwrap();
    waited
}

#[no_mangle]
#[inline(never)]
fn idle_worker() {
    static MUTEX: Mutex<()> = Mutex::new(());
    static WORK: Condvar = Condvar::new();
    drop(WORK.wait_while(MUTEX.lock().unwrap(), |_| true));
}

fn main() {
    let kind = std::env::args().nth(1).unwrap();
    let rounds: u32 = std::env::args().nth(2).unwrap().parse().unwrap();
    let light_lock: &Lock = Box::leak(Box::new(Lock { plain: Mutex::new(()), shared: RwLock::new(()) }));
    let address = if kind == "mutex" { &light_lock.plain as *const _ as usize } else { &light_lock.shared as *const _ as usize };
    let (held, done) = (channel(), channel());
    let (of_holder, of_waiter) = (Turns(held.0, done.1), Turns(done.0, held.1));

    for _ in 0..3 {
        thread::spawn(idle_worker);
        thread::sleep(Duration::from_millis(20));
    }
    let waiter = thread::spawn(move || {
        let (mut heavy, mut light) = (Duration::ZERO, Duration::ZERO);
        for _ in 0..rounds {
            heavy += wait_for(&heavy_lock, &kind, &of_waiter);
            light += wait_for(light_lock, &kind, &of_waiter);
        }
        (heavy, light)
    });
    for _ in 0..rounds {
        hold_heavy(&heavy_lock, &of_holder);
        hold_light(light_lock, &of_holder);
    }
    let (heavy, light) = waiter.join().unwrap();
    println!("{} {} {:#x}", heavy.as_micros(), light.as_micros(), address);
}
