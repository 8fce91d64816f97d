// Package transport carries opaque messages between peers over libp2p (TCP, TLS and yamux).
//
// [Transport.Send] queues a message on a link: a long-lived, one-way stream for one peer and
// [Priority]. The link's writer encodes everything queued into one frame, so batches
// grow with load and an idle link adds no latency. [Transport.Call] makes one request on its own
// stream.
//
// A link delivers in order and at most once. When it fails, it drops its queue and calls
// [Handler.Broken]. The next Send starts a new link; the layer above is responsible for retries.
//
// # Wire format
//
// Both ends of a new stream send these in order, each after validating the other end's previous
// one:
//
//	header    version, purpose, whether the sender has a ring key, a nonce
//	proof     HMAC-SHA-256 under the ring key, of both peer IDs and headers
//	contact   a frame with the sender's Seq and addresses
//
// The frames of a link follow, or a request and its response. A frame is a four-byte big-endian
// length and that many bytes.
//
// TLS has already authenticated both peer IDs, so a proof cannot be replayed on another
// connection, and the ring key adds no cost once a stream is open.
//
// Without a ring key, streams run only over direct loopback connections,
// whichever side dialed them.
package transport
