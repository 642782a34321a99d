package lanes

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
)

// alpn names the framing of a lane. What travels in a pipe has its own version.
const alpn = "volume-mover/1"

// ErrWrongKey means that the peer proved a key other than the expected one.
var ErrWrongKey = errors.New("the peer has a different key")

// certificate wraps a key for TLS. Peers are known by key alone, so names and
// dates mean nothing, and a wrong clock breaks nothing.
func certificate(key ed25519.PrivateKey) (tls.Certificate, error) {
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// tlsConfig serves both ends: each must prove a key that trusted accepts.
func tlsConfig(cert tls.Certificate, trusted func(ed25519.PublicKey) bool) *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		NextProtos:             []string{alpn},
		Certificates:           []tls.Certificate{cert},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // turns off chains and names; VerifyConnection pins the key
		VerifyConnection: func(state tls.ConnectionState) error {
			if key := peerKey(state); key == nil || !trusted(key) {
				return ErrWrongKey
			}
			return nil
		},
	}
}

func peerKey(state tls.ConnectionState) ed25519.PublicKey {
	if len(state.PeerCertificates) == 0 {
		return nil
	}
	key, _ := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey)
	return key
}
