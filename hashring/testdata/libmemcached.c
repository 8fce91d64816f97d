// Prints where libmemcached's weighted Ketama places keys. It opens no connection.
//
// Each input line is a command:
//   server HOST PORT WEIGHT   adds a server; a HOST that starts with / is a Unix socket
//   key KEY                   prints the index of the key's server
#include <libmemcached/memcached.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check_result(memcached_return_t result) {
	if (result != MEMCACHED_SUCCESS) {
		fprintf(stderr, "libmemcached: %s\n", memcached_strerror(NULL, result));
		exit(1);
	}
}

int main(void) {
	memcached_st *client = memcached_create(NULL);
	check_result(memcached_behavior_set(client, MEMCACHED_BEHAVIOR_KETAMA_WEIGHTED, 1));
	char line[512], text[256];
	unsigned port, weight;
	while (fgets(line, sizeof line, stdin)) {
		if (sscanf(line, "key %255s", text) == 1) {
			printf("%u\n", memcached_generate_hash(client, text, strlen(text)));
		} else if (sscanf(line, "server %255s %u %u", text, &port, &weight) == 3) {
			check_result(text[0] == '/' ? memcached_server_add_unix_socket_with_weight(client, text, weight)
			                            : memcached_server_add_with_weight(client, text, port, weight));
		} else {
			fprintf(stderr, "invalid command: %s", line);
			return 1;
		}
	}
	memcached_free(client);
	return 0;
}
