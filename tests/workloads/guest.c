/* Spends 300 ms in a virtual machine whose only instruction jumps to itself. x86 only. */
#include <fcntl.h>
#include <linux/kvm.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "spin.h"

/* Where a CPU starts, 16 bytes before the end of this page. */
#define RESET_PAGE 0xfffff000
#define PAGE 4096

static void on_timer(int number __attribute__((unused)))
{
}

static KEEP void run_guest(int cpu)
{
	ioctl(cpu, KVM_RUN, 0);
}

int main(void)
{
	int machine = ioctl(open("/dev/kvm", O_RDWR), KVM_CREATE_VM, 0);
	unsigned char *code =
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct kvm_userspace_memory_region memory = { .guest_phys_addr = RESET_PAGE,
						      .memory_size = PAGE,
						      .userspace_addr = (unsigned long)code };

	code[PAGE - 16] = 0xeb;
	code[PAGE - 15] = 0xfe;
	if (ioctl(machine, KVM_SET_USER_MEMORY_REGION, &memory))
		return 1;

	int cpu = ioctl(machine, KVM_CREATE_VCPU, 0);

	signal(SIGPROF, on_timer);
	setitimer(ITIMER_PROF, &(struct itimerval){ { 0, 50000 }, { 0, 50000 } }, NULL);
	REPEAT_FOR(300, run_guest(cpu));
	return cpu < 0;
}
