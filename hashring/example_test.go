package hashring_test

import (
	"fmt"
	"log"

	"github.com/rondo/rondo/hashring"
)

func Example() {
	ring, err := hashring.New(hashring.Config{},
		hashring.Server{Name: "a"}, hashring.Server{Name: "b"}, hashring.Server{Name: "c", Weight: 2})
	if err != nil {
		log.Fatal(err)
	}
	owner, _ := ring.Lookup("user:42")
	fmt.Println("owner:", owner)
	fmt.Println("replicas:", ring.AppendN(nil, "user:42", 2))

	ring.Remove(owner)
	owner, _ = ring.Lookup("user:42")
	fmt.Println("next owner:", owner)
	// Output:
	// owner: c
	// replicas: [c b]
	// next owner: b
}

func ExampleNewKetama() {
	ring, err := hashring.NewKetama(hashring.Server{Name: "10.0.0.1:11211"}, hashring.Server{Name: "10.0.0.2:11211"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(ring.Lookup("user:42"))
	// Output: 10.0.0.1:11211 true
}

func ExampleMoves() {
	ring, err := hashring.New(hashring.Config{VNodes: 3}, hashring.Server{Name: "a"}, hashring.Server{Name: "b"})
	if err != nil {
		log.Fatal(err)
	}
	before := ring.Snapshot()
	if err := ring.Add(hashring.Server{Name: "c"}); err != nil {
		log.Fatal(err)
	}
	for _, move := range hashring.Moves(before, ring.Snapshot()) {
		fmt.Printf("(%08x, %08x] from %s to %s\n", move.Arc.From, move.Arc.To, move.From, move.To)
	}
	// Output:
	// (73b0ba36, b4540f33] from a to c
}

func ExampleBounded() {
	ring, err := hashring.New(hashring.Config{}, hashring.Server{Name: "a"}, hashring.Server{Name: "b"})
	if err != nil {
		log.Fatal(err)
	}
	bounded, err := hashring.NewBounded(ring, 0.25)
	if err != nil {
		log.Fatal(err)
	}
	for range 80 {
		server, _ := bounded.Acquire("hot key")
		defer bounded.Release(server)
	}
	fmt.Println(bounded.Load("a"), bounded.Load("b"))
	// Output: 50 30
}
