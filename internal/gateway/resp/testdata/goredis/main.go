// Command goredis drives the gateway with go-redis on its default settings.
// Its arguments are the port and the password.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

func expectMatch(expected string) func(any, error) {
	return func(got any, err error) {
		if err != nil {
			got = err
		}
		if !strings.HasPrefix(fmt.Sprint(got)+"$", expected) {
			log.Panicf("got %v, expected %s", got, expected)
		}
	}
}

func main() {
	ctx := context.Background()
	r := redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + os.Args[1], Password: os.Args[2]})
	expectMatch("OK$")(r.Set(ctx, "go:a", "\x00\xff\r\n", time.Hour).Result())
	expectMatch("\x00\xff\r\n$")(r.Get(ctx, "go:a").Result())
	expectMatch("redis: nil$")(r.Get(ctx, "go:none").Result())
	expectMatch("false$")(r.SetNX(ctx, "go:a", "x", time.Hour).Result())
	expectMatch("true$")(r.Persist(ctx, "go:a").Result())
	expectMatch("ERR unknown command")(r.HSet(ctx, "go:h", "f", "v").Result())

	pipe := r.Pipeline()
	for i := range 300 {
		pipe.Set(ctx, fmt.Sprint("go:many:", i), i, 0)
	}
	both := pipe.MGet(ctx, "go:many:299", "go:none")
	_, err := pipe.Exec(ctx)
	expectMatch("[299 <nil>]$")(both.Val(), err)
	found, keys := 0, r.Scan(ctx, 0, "go:many:*", 0).Iterator()
	for range keys.Vals(ctx) {
		found++
	}
	expectMatch("300$")(found, keys.Err())

	for _, conflict := range []bool{false, true} {
		err := r.Watch(ctx, func(tx *redis.Tx) error {
			if conflict {
				r.Incr(ctx, "go:n")
			}
			_, err := tx.TxPipelined(ctx, func(p redis.Pipeliner) error { return p.IncrBy(ctx, "go:n", 10).Err() })
			return err
		}, "go:n")
		expectMatch(fmt.Sprint(conflict))(errors.Is(err, redis.TxFailedErr), nil)
	}
	expectMatch("11$")(r.Get(ctx, "go:n").Result())
	_, err = r.TxPipelined(ctx, func(p redis.Pipeliner) error {
		p.DecrBy(ctx, "go:n", 4)
		return p.IncrBy(ctx, "go:m", 4).Err()
	})
	expectMatch("[7 4]$")(r.MGet(ctx, "go:n", "go:m").Val(), err)
	commands, err := r.Command(ctx).Result()
	expectMatch("2$")(commands["get"].Arity, err)
	fmt.Println("done")
}
