/* Leaves the kernel work to do while it sleeps: its closed files are freed by RCU, in a softirq. */
#include <sys/socket.h>
#include <unistd.h>

#define ROUNDS 8
#define FILES 500

int main(void)
{
	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < FILES; i++)
			close(socket(AF_UNIX, SOCK_DGRAM, 0));
		usleep(30000);
	}
	return 0;
}
