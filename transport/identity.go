package transport

import (
	"fmt"

	"github.com/libp2p/go-libp2p/core/crypto"
)

// NewIdentity generates a peer's private key, encoded for Config.Identity.
func NewIdentity() ([]byte, error) {
	key, _, err := crypto.GenerateKeyPair(crypto.Ed25519, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot generate an identity: %w", err)
	}
	return crypto.MarshalPrivateKey(key)
}

func parseIdentity(identity []byte) (key crypto.PrivKey, err error) {
	if identity == nil {
		identity, err = NewIdentity()
		if err != nil {
			return nil, err
		}
	}
	key, err = crypto.UnmarshalPrivateKey(identity)
	if err != nil {
		return nil, fmt.Errorf("the peer's identity is corrupt: %w", err)
	}
	return key, nil
}
