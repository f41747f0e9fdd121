//! Limits that the system sets on a process.

/// Raises the limit on open files as far towards `wanted` as is allowed, and gives the lesser of
/// the two. Windows has no such limit.
pub fn raise_open_files(wanted: u64) -> u64 {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Nofile);
        if let Some(current) = limit.current.filter(|current| *current < wanted) {
            let mut tried = limit.maximum.unwrap_or(u64::MAX).min(wanted);
            // macOS calls the maximum unlimited, and refuses what is over a limit of its own.
            while tried > current
                && setrlimit(Resource::Nofile, Rlimit { current: Some(tried), ..limit }).is_err()
            {
                tried /= 2;
            }
            return tried.max(current);
        }
    }
    wanted
}

/// Has glibc's allocator keep at most `count` heaps, unless the user has set a number. By itself it
/// gives each thread one, and each then keeps the room of the largest result that it has handled.
pub fn limit_heaps(count: usize) {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if std::env::var_os("MALLOC_ARENA_MAX").is_none() {
        #[expect(unsafe_code, reason = "no library wraps mallopt")]
        // SAFETY: it takes two integers, and glibc locks what it changes.
        unsafe {
            libc::mallopt(libc::M_ARENA_MAX, count.try_into().unwrap_or(libc::c_int::MAX));
        }
    }
    let _ = count;
}

/// The stack that the limits on nesting assume.
pub const STACK_BYTES: usize = 8 << 20;

/// Runs `main` with [`STACK_BYTES`]. A main thread has that on Linux and macOS, and 1 MB on Windows.
pub fn with_main_stack<T: Send>(main: impl Fn() -> T + Sync) -> T {
    if cfg!(unix) {
        return main();
    }
    std::thread::scope(|scope| {
        match std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, &main) {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => main(),
        }
    })
}
