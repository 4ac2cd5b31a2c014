// Each round calls methods of every kind once, then an async fn, and a function with a closure.
use std::future::Future;
use std::hint::black_box;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::time::Duration;

fn nap(milliseconds: u64) -> u64 {
    std::thread::sleep(Duration::from_millis(milliseconds));
    black_box(milliseconds)
}

pub struct Shelf<T>(T);
pub struct Till;
pub trait Count {
    fn count(&self) -> u64;
}

impl<T> Shelf<T> {
    #[inline(never)]
    fn restock(&self) -> u64 {
        nap(1)
    }
}

impl Till {
    #[inline(never)]
    fn open(&self) -> u64 {
        nap(2)
    }
}

impl Count for Till {
    #[inline(never)]
    fn count(&self) -> u64 {
        nap(3)
    }
}

mod night {
    impl super::Till {
        #[inline(never)]
        pub fn close(&self) -> u64 {
            super::nap(4)
        }
    }
}

#[inline(never)]
async fn serve(order: [u64; 512]) -> u64 {
    nap(order[0])
}

#[inline(never)]
fn boxed(milliseconds: u64) -> Pin<Box<dyn Future<Output = u64>>> {
    Box::pin(async move { nap(milliseconds) + 1 })
}

#[inline(never)]
fn plain(milliseconds: u64) -> u64 {
    let work: &dyn Fn() -> u64 = &|| nap(milliseconds) + 2;
    black_box(work)() + 1
}

struct Unwoken;

impl Wake for Unwoken {
    fn wake(self: Arc<Self>) {}
}

fn poll(future: Pin<Box<dyn Future<Output = u64>>>) {
    let waker = Waker::from(Arc::new(Unwoken));
    assert!(black_box(future).as_mut().poll(&mut Context::from_waker(&waker)).is_ready());
}

fn main() {
    println!("ready");
    for _ in std::io::stdin().lines() {
        black_box(Shelf(1u8).restock() + Till.open() + Till.count() + Till.close());
        poll(Box::pin(serve(black_box([10; 512]))));
        poll(boxed(black_box(5)));
        black_box(plain(black_box(6)));
        println!("ready");
    }
}
