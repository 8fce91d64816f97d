// Session is an HTTP service that keeps sessions in a ring. It has no state of
// its own, so any number of them can run behind one load balancer.
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"strings"
	"time"

	"github.com/rondo/rondo/node"
)

func main() {
	peers := flag.String("peers", "127.0.0.1:7400", "comma-separated peer addresses")
	keyFile := flag.String("ring-key-file", "", "the ring's key, if it has one")
	listen := flag.String("listen", "127.0.0.1:8080", "where to serve HTTP")
	idle := flag.Duration("idle", 30*time.Minute, "how long an unused session lasts")
	flag.Parse()

	key, err := node.ReadRingKey(*keyFile)
	if err != nil {
		log.Fatal(err)
	}
	ring, err := node.Dial(context.Background(), node.DialConfig{Peers: strings.Split(*peers, ","), RingKey: key, Wait: true})
	if err != nil {
		log.Fatal(err)
	}
	server := http.Server{Addr: *listen, Handler: sessions{ring, *idle}.newHandler(), ReadTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}
