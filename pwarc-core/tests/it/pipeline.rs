use std::cell::Cell;
use std::io;

use pwarc_core::{CancelFlag, Cancelled, Control, Pipeline};

fn run(control: &Control, work: impl Fn(u64) -> io::Result<u64> + Sync) -> (Vec<u64>, io::Result<()>) {
    let mut sunk = Vec::new();
    let sink = |n| {
        sunk.push(n);
        Ok(())
    };
    let result = Pipeline::new(control).jobs(0..2000).run(work, sink);
    (sunk, result)
}

#[test]
fn results_keep_their_order_and_stop_at_the_first_error() {
    for threads in [1, 2, 7] {
        let work = |n| if n >= 1500 { Err(io::Error::other(format!("job {n}"))) } else { Ok(n) };
        let (sunk, result) = run(&Control::new().with_threads(threads), work);
        assert_eq!(sunk, (0..1500).collect::<Vec<_>>());
        assert_eq!(result.unwrap_err().to_string(), "job 1500");
    }
}

#[test]
fn the_budget_bounds_what_is_in_flight() {
    let in_flight = Cell::new(0);
    let most = Cell::new(0);
    let jobs = (0..100).map(|n| {
        in_flight.set(in_flight.get() + 1);
        most.set(most.get().max(in_flight.get()));
        Ok::<_, Cancelled>(n)
    });
    let sink = |_| {
        in_flight.set(in_flight.get() - 1);
        Ok(())
    };
    let control = Control::new().with_threads(3);
    Pipeline::new(&control).budget_per_thread(20).try_jobs(jobs).weight(|_| 10).run(Ok, sink).unwrap();
    assert_eq!(most.get(), 6);
}

#[test]
fn no_more_workers_start_than_fit_into_the_memory_budget() {
    let control = Control::new().with_threads(64);
    let pipeline = Pipeline::new(&control).memory_per_worker(600 << 20);
    assert_eq!(pipeline.workers(), 3);
    assert_eq!(control.shared_among(3).workers(300 << 20), 2);
    assert_eq!(control.workers(u64::MAX), 1);

    let mut threads = std::collections::HashSet::new();
    let work = |_| {
        std::thread::sleep(std::time::Duration::from_millis(1));
        Ok::<_, Cancelled>(std::thread::current().id())
    };
    let sink = |thread| {
        threads.insert(thread);
        Ok(())
    };
    pipeline.map(0..100, work, sink).unwrap();
    assert!(threads.len() <= 3);
}

#[test]
fn cancelling_stops_the_work() {
    let cancel = CancelFlag::default();
    let (sunk, result) = run(&Control::new().with_threads(2).with_cancel(cancel.clone()), |n| {
        cancel.cancel();
        Ok(n)
    });
    assert!(sunk.is_empty() && Cancelled::caused(&result.unwrap_err()));
}

#[test]
#[should_panic(expected = "in a worker")]
fn a_panic_reaches_the_caller() {
    let _ = run(&Control::new().with_threads(2), |n| if n == 5 { panic!("in a worker") } else { Ok(n) });
}
