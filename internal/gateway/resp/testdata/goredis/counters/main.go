// Command counters sends one pipeline of INCR and EXPIRE for each of many keys, with go-redis on its default
// settings. Its arguments are the address and the keys. For each key it prints the result of INCR.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/redis/go-redis/v9"
)

func main() {
	ctx := context.Background()
	pipe := redis.NewClient(&redis.Options{Addr: os.Args[1]}).Pipeline()
	var increments []*redis.IntCmd
	for _, key := range os.Args[2:] {
		increments = append(increments, pipe.Incr(ctx, key))
		pipe.Expire(ctx, key, time.Hour)
	}
	_, _ = pipe.Exec(ctx) // each command has its own error
	for _, increment := range increments {
		if count, err := increment.Result(); err != nil {
			fmt.Println(err)
		} else {
			fmt.Println(count)
		}
	}
}
