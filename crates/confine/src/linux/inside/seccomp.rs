//! The system call filter. It refuses what reaches past namespaces, and the kernel's riskier interfaces.

use std::ffi::c_long;
use std::io;

use libc::*;

use super::Brief;
use crate::linux::sys::check;

#[cfg(target_arch = "x86_64")]
const AUDIT_ARCH: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const AUDIT_ARCH: u32 = 0xc000_00b7;

const SYS_FCHMODAT2: c_long = 452;
/// `mseal`. Later calls have not been reviewed, and programs fall back when one is missing. The x32 calls are later too.
const LAST_KNOWN_CALL: u32 = 462;

#[rustfmt::skip]
const FORBIDDEN: &[c_long] = &[
    // Mounts and namespaces.
    SYS_mount, SYS_umount2, SYS_pivot_root, SYS_chroot, SYS_setns, SYS_open_tree, SYS_move_mount, SYS_mount_setattr,
    SYS_fsopen, SYS_fsconfig, SYS_fsmount, SYS_fspick, SYS_open_by_handle_at,
    // Other processes' memory and descriptors.
    SYS_ptrace, SYS_process_vm_readv, SYS_process_vm_writev, SYS_pidfd_getfd, SYS_kcmp,
    // The caller's keyrings, which no namespace separates.
    SYS_keyctl, SYS_add_key, SYS_request_key,
    // Frequent sources of kernel exploits. io_uring also gets round this filter.
    SYS_bpf, SYS_perf_event_open, SYS_userfaultfd, SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register,
    SYS_fanotify_init,
    // The machine itself.
    SYS_syslog, SYS_acct, SYS_quotactl, SYS_swapon, SYS_swapoff, SYS_reboot, SYS_kexec_load,
    SYS_init_module, SYS_finit_module, SYS_delete_module,
    #[cfg(target_arch = "x86_64")] SYS_modify_ldt,
];

/// Calls that give a file a mode, and which argument that is.
#[rustfmt::skip]
const SETS_MODE: &[(c_long, u32)] = &[
    (SYS_fchmod, 1), (SYS_fchmodat, 2), (SYS_FCHMODAT2, 2), (SYS_mknodat, 2),
    #[cfg(target_arch = "x86_64")] (SYS_chmod, 1),
    #[cfg(target_arch = "x86_64")] (SYS_creat, 1),
    #[cfg(target_arch = "x86_64")] (SYS_mknod, 1),
];

/// Calls whose flags are this argument, and whose mode is the next.
const OPENS: &[(c_long, u32)] = &[
    (SYS_openat, 2),
    #[cfg(target_arch = "x86_64")]
    (SYS_open, 1),
];

/// A test of an argument, by index. Most look at its lower 32 bits, which is all that the kernel reads of an `int`.
#[derive(Clone, Copy)]
enum Test {
    Is(u32, u32),
    IsNot(u32, u32),
    HasAny(u32, u32),
    UpperIsNot(u32, u32),
}

/// The call fails with `errno` if every test holds.
struct Rule {
    call: c_long,
    tests: Vec<Test>,
    errno: i32,
}

fn rules(brief: &Brief, openat2_key: u64) -> Vec<Rule> {
    use Test::{HasAny, Is, IsNot, UpperIsNot};
    let mut rules = Vec::new();
    let mut refuse = |call, tests: &[Test], errno| rules.push(Rule { call, tests: tests.into(), errno });

    // A setuid file in a writable mount would be one on the host. A filter cannot tell a file from a folder, where
    // setgid is harmless and common, so that bit is let through only when nothing reaches the host.
    let setuid = if brief.writes_to_host { S_ISUID | S_ISGID } else { S_ISUID };
    for &(call, flags) in OPENS {
        refuse(call, &[HasAny(flags, (O_CREAT | O_TMPFILE & !O_DIRECTORY) as u32), HasAny(flags + 1, setuid)], EPERM);
    }
    SETS_MODE.iter().for_each(|&(call, mode)| refuse(call, &[HasAny(mode, setuid)], EPERM));
    // Every other kind of namespace needs a capability, which only a new user namespace would give.
    refuse(SYS_clone, &[HasAny(0, CLONE_NEWUSER as u32)], EPERM);
    refuse(SYS_unshare, &[HasAny(0, CLONE_NEWUSER as u32)], EPERM);
    // These keep their flags in memory, where a filter cannot look. Callers fall back to the calls above.
    refuse(SYS_clone3, &[], ENOSYS);
    // The daemon needs this one and shares the filter, so it passes a secret in an argument that the kernel ignores.
    refuse(SYS_openat2, &[IsNot(4, openat2_key as u32)], ENOSYS);
    refuse(SYS_openat2, &[UpperIsNot(4, (openat2_key >> 32) as u32)], ENOSYS);
    refuse(SYS_ioctl, &[Is(1, TIOCSTI as u32)], EPERM);
    refuse(SYS_ioctl, &[Is(1, TIOCLINUX as u32)], EPERM);
    // Some families, such as vsock, ignore network namespaces. Of netlink, only routing is needed, to list interfaces.
    let other_family = [AF_UNIX, AF_INET, AF_INET6, AF_NETLINK].map(|family| IsNot(0, family as u32));
    refuse(SYS_socket, &other_family, EAFNOSUPPORT);
    refuse(SYS_socket, &[Is(0, AF_NETLINK as u32), IsNot(2, NETLINK_ROUTE as u32)], EPROTONOSUPPORT);
    refuse(SYS_socketpair, &[IsNot(0, AF_UNIX as u32)], EAFNOSUPPORT);
    // Being non-dumpable does not guard the daemon's limits or priority. Its threads have ids of their own.
    refuse(SYS_prlimit64, &[IsNot(0, 0), IsNot(2, 0)], EPERM);
    refuse(SYS_prlimit64, &[IsNot(0, 0), UpperIsNot(2, 0)], EPERM);
    refuse(SYS_setpriority, &[IsNot(0, 0)], EPERM);
    refuse(SYS_setpriority, &[Is(1, 1)], EPERM);
    if brief.cpus.is_some() {
        refuse(SYS_sched_setaffinity, &[], EPERM);
    }
    if brief.memory_mib.is_some() {
        // Its pages belong to no process and no mount, so they cannot be counted. Callers fall back to /dev/shm.
        refuse(SYS_memfd_create, &[], ENOSYS);
        refuse(SYS_memfd_secret, &[], ENOSYS);
    }
    FORBIDDEN.iter().for_each(|&call| refuse(call, &[], EPERM));
    rules
}

fn compile(rules: &[Rule]) -> Vec<sock_filter> {
    let jump = |kind, k, jt, jf| sock_filter { code: (BPF_JMP | kind | BPF_K) as u16, jt, jf, k };
    let load = |offset| sock_filter { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: offset as u32 };
    let verdict = |k| sock_filter { code: (BPF_RET | BPF_K) as u16, jt: 0, jf: 0, k };
    let load_call = load(std::mem::offset_of!(seccomp_data, nr));
    let argument = |index: u32| std::mem::offset_of!(seccomp_data, args) + 8 * index as usize;

    let mut program = vec![
        // Another architecture's calls have other numbers.
        load(std::mem::offset_of!(seccomp_data, arch)),
        jump(BPF_JEQ, AUDIT_ARCH, 1, 0),
        verdict(SECCOMP_RET_KILL_PROCESS),
        load_call,
        jump(BPF_JGT, LAST_KNOWN_CALL, 0, 1),
        verdict(SECCOMP_RET_ERRNO | ENOSYS as u32),
    ];
    for Rule { call, tests, errno } in rules {
        // A test that fails jumps past the verdict, to where the call's number is loaded again.
        let reload = (!tests.is_empty()).then_some(load_call);
        program.push(jump(BPF_JEQ, *call as u32, 0, (2 * tests.len() + 1 + reload.iter().len()) as u8));
        for (done, test) in tests.iter().enumerate() {
            let past = (2 * (tests.len() - done) - 1) as u8;
            program.extend(match *test {
                Test::Is(index, value) => [load(argument(index)), jump(BPF_JEQ, value, 0, past)],
                Test::IsNot(index, value) => [load(argument(index)), jump(BPF_JEQ, value, past, 0)],
                Test::UpperIsNot(index, value) => [load(argument(index) + 4), jump(BPF_JEQ, value, past, 0)],
                Test::HasAny(index, bits) => [load(argument(index)), jump(BPF_JSET, bits, 0, past)],
            });
        }
        program.push(verdict(SECCOMP_RET_ERRNO | *errno as u32));
        program.extend(reload);
    }
    program.push(verdict(SECCOMP_RET_ALLOW));
    program
}

pub fn install(brief: &Brief, openat2_key: u64) -> io::Result<()> {
    let mut program = compile(&rules(brief, openat2_key));
    let program = sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
    // SAFETY: the kernel copies the program, which outlives the call.
    check(unsafe { syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) }).map(drop)
}
