/* Makes a Linux process see a CPU with AVX2, and without AVX-512, VNNI or AMX, whichever library asks.
 *
 *     cc -O2 -shared -fPIC benchmarks/avx2_only.c -o avx2_only.so
 *     LD_PRELOAD=./avx2_only.so python benchmarks/releases.py OTHER_CHECKOUT
 *
 * The kernel traps the process's own CPUID instructions, and this answers them. It needs the CPU flag cpuid_fault.
 */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static long trap_cpuid(int on) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, !on); }

static void answer(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const unsigned char *instruction = (const unsigned char *)registers[REG_RIP];
    if (instruction[0] != 0x0f || instruction[1] != 0xa2) {
        signal(number, SIG_DFL); /* a real fault */
        return;
    }
    unsigned leaf = registers[REG_RAX], subleaf = registers[REG_RCX], a, b, c, d;
    trap_cpuid(0);
    __cpuid_count(leaf, subleaf, a, b, c, d);
    trap_cpuid(1);
    if (leaf == 7 && subleaf == 0) {
        b &= ~0xdc230000u; /* AVX-512 F, DQ, IFMA, PF, ER, CD, BW, VL */
        c &= ~0x00005842u; /* VBMI, VBMI2, VNNI, BITALG, VPOPCNTDQ */
        d &= ~0x03c0010cu; /* 4VNNIW, 4FMAPS, VP2INTERSECT, FP16, AMX */
    } else if (leaf == 7 && subleaf == 1) {
        a = d = 0; /* AVX-VNNI, bf16, AVX10 */
    }
    registers[REG_RAX] = a, registers[REG_RBX] = b, registers[REG_RCX] = c, registers[REG_RDX] = d;
    registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void start(void) {
    struct sigaction action = {.sa_sigaction = answer, .sa_flags = SA_SIGINFO};
    if (sigaction(SIGSEGV, &action, NULL) || trap_cpuid(1)) {
        perror("avx2_only");
        exit(1);
    }
}
