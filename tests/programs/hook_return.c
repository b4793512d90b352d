/* hook_return OFFSET PROGRAM [ARGUMENT...]: runs the program with a return probe on one function.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	char type[16] = "";

	if (argc < 3 || read(open("/sys/bus/event_source/devices/uprobe/type", O_RDONLY), type,
			     sizeof(type) - 1) <= 0)
		return 2;

	const struct perf_event_attr attr = { .type = strtoul(type, NULL, 10),
					      .size = sizeof(attr),
					      .config = 1, /* on return */
					      .uprobe_path = (unsigned long)argv[2],
					      .probe_offset = strtoul(argv[1], NULL, 0) };

	/* The descriptor stays open across the exec. */
	if (syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0)
		return 1;
	return execv(argv[2], argv + 2);
}
