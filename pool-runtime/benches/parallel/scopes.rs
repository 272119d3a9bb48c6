//! Tiny scoped tasks, each of which writes one borrowed number.

use pool_runtime::Pool;

use crate::table::{Contender, Table};
use crate::{our_pool, rayon_pool};

const TASKS: u64 = 200_000;
const TASKS_IN_A_SCOPE: usize = 1000;

fn in_scopes(mut fill: impl FnMut(&mut [u64])) -> u64 {
    let mut numbers = vec![0; TASKS as usize];
    numbers.chunks_mut(TASKS_IN_A_SCOPE).for_each(&mut fill);
    numbers.iter().sum()
}

fn ours(pool: &Pool) -> u64 {
    in_scopes(|numbers| {
        pool.scope(|scope| {
            (0..).zip(numbers).for_each(|(n, it)| drop(scope.spawn(move || *it = n)))
        });
    })
}

fn spawn_on_rayon<'a>(scope: &rayon::Scope<'a>, numbers: &'a mut [u64]) {
    (0..).zip(numbers).for_each(|(n, it)| scope.spawn(move |_| *it = n));
}

pub fn run(table: &mut Table, workers: usize) {
    let plain = || {
        let fill = |numbers: &mut [u64]| (0..).zip(numbers).for_each(|(n, it)| *it = n);
        Contender::new("plain", move || in_scopes(fill))
    };
    let (pool, rayon) = (&our_pool(workers), &rayon_pool(workers));
    let in_rayon_scopes = || in_scopes(|it| rayon.scope(|scope| spawn_on_rayon(scope, it)));
    table.row(("spawn: from outside", workers), TASKS, || {
        let in_place = || in_scopes(|it| rayon.in_place_scope(|scope| spawn_on_rayon(scope, it)));
        vec![
            plain(),
            Contender::new("ours", || ours(pool)),
            Contender::new("rayon", in_rayon_scopes),
            Contender::new("rayon", in_place),
        ]
    });
    table.row(("spawn: from a worker", workers), TASKS, || {
        vec![
            plain(),
            Contender::new("ours", || pool.scope(|it| it.spawn(|| ours(pool)).join().unwrap())),
            Contender::new("rayon", || rayon.install(in_rayon_scopes)),
        ]
    });
}
