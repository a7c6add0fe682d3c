/* Leaves the kernel work to do while it sleeps: its closed files are freed by RCU, in a softirq. */
#include <sys/socket.h>
#include <unistd.h>

int main(void)
{
	for (int round = 0; round < 20; round++) {
		for (int i = 0; i < 2000; i++)
			close(socket(AF_UNIX, SOCK_DGRAM, 0));
		usleep(30000);
	}
	return 0;
}
