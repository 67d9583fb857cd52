//! Filling large buffers, whose cost is mostly the kernel's in providing their pages, one fault at a time.

use std::{
    mem::MaybeUninit,
    time::{Duration, Instant},
};

const PAGE_BYTES: usize = 4 << 10;
const HUGE_PAGE_BYTES: usize = 2 << 20;
/// About twice what as many small pages take.
const SLOW_HUGE_PAGE: Duration = Duration::from_millis(1);

enum Advice {
    Provide,
    PreferHuge,
}

/// As `extend_from_slice`, with one system call for all the new pages.
pub fn append(buffer: &mut Vec<u8>, bytes: &[u8]) {
    buffer.reserve(bytes.len());
    if bytes.len() >= 8 * PAGE_BYTES {
        let room = &mut buffer.spare_capacity_mut()[..bytes.len()];
        advise(aligned(room, PAGE_BYTES), Advice::Provide);
    }
    buffer.extend_from_slice(bytes);
}

/// As `Vec::with_capacity`, in huge pages for as long as they come quickly. They are ten times cheaper than small
/// ones, except in a VM that has handed them back to its host, where they are eight times dearer.
pub fn about_to_fill(capacity: usize) -> Vec<u8> {
    let mut buffer = Vec::with_capacity(capacity);
    for page in aligned(buffer.spare_capacity_mut(), HUGE_PAGE_BYTES).chunks_exact_mut(HUGE_PAGE_BYTES) {
        let began = Instant::now();
        advise(page, Advice::PreferHuge);
        advise(&mut page[..PAGE_BYTES], Advice::Provide);
        if began.elapsed() > SLOW_HUGE_PAGE {
            break;
        }
    }
    buffer
}

fn aligned(room: &mut [MaybeUninit<u8>], to: usize) -> &mut [MaybeUninit<u8>] {
    let skipped = room.as_ptr().align_offset(to);
    room.get_mut(skipped..).unwrap_or_default()
}

/// A kernel may refuse it, which costs only time.
#[cfg(target_os = "linux")]
fn advise(pages: &mut [MaybeUninit<u8>], advice: Advice) {
    let advice = match advice {
        Advice::Provide => libc::MADV_POPULATE_WRITE,
        Advice::PreferHuge => libc::MADV_HUGEPAGE,
    };
    // SAFETY: the pages are ours, and neither advice changes their contents.
    unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len(), advice) };
}

#[cfg(not(target_os = "linux"))]
fn advise(_: &mut [MaybeUninit<u8>], _: Advice) {}
