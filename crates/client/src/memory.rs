//! Filling large buffers, whose cost is mostly the kernel's in providing their pages, one fault at a time.

/// As `extend_from_slice`, with one system call for all the new pages.
///
/// Huge pages would be cheapest on bare metal, but cost eight times as much in a VM that hands idle memory back.
pub fn append(buffer: &mut Vec<u8>, bytes: &[u8]) {
    buffer.reserve(bytes.len());
    #[cfg(target_os = "linux")]
    if bytes.len() >= 32 << 10 {
        let room = &mut buffer.spare_capacity_mut()[..bytes.len()];
        let skipped = room.as_ptr().align_offset(4 << 10);
        let pages = &mut room[skipped..];
        // SAFETY: the pages are the buffer's, and this advice, which a kernel may refuse, changes no contents.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len(), libc::MADV_POPULATE_WRITE) };
    }
    buffer.extend_from_slice(bytes);
}
