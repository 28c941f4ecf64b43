package kernelproto

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"slices"
	"sync"
)

// delimiter parts a ZeroMQ message's routing prefix from its signature.
const delimiter = "<IDS|MSG>"

// rememberedSignatures is how many of the latest signatures are, at least, refused a second time.
const rememberedSignatures = 1 << 14

var (
	errSignature = errors.New("wrong signature: the client must use the key in this kernel's connection file")
	errReplay    = errors.New("the same signed message has arrived before: each needs a msg_id of its own")
)

// signer signs and checks ZeroMQ messages. It is safe for concurrent use.
type signer struct {
	macs *sync.Pool // of *mac; nil when signing is off

	mu            sync.Mutex
	recent, older map[[8]byte]struct{}
}

type mac struct {
	hash.Hash
	sum [sha512.Size]byte
}

func newSigner(scheme, key string) (*signer, error) {
	if key == "" {
		return &signer{}, nil
	}
	newHash := map[string]func() hash.Hash{
		"hmac-sha256": sha256.New, "hmac-sha224": sha256.New224, "hmac-sha384": sha512.New384,
		"hmac-sha512": sha512.New, "hmac-sha1": sha1.New, "hmac-md5": md5.New,
	}[scheme]
	if newHash == nil {
		return nil, fmt.Errorf(`"signature_scheme" is %.40q, which is not supported; use "hmac-sha256"`, scheme)
	}
	macs := &sync.Pool{New: func() any { return &mac{Hash: hmac.New(newHash, []byte(key))} }}
	return &signer{macs: macs, recent: map[[8]byte]struct{}{}}, nil
}

// appendSignature appends the signature of a message's four JSON parts, in hex.
func (s *signer) appendSignature(dst []byte, parts [4][]byte) []byte {
	if s.macs == nil {
		return dst
	}
	m, _ := s.macs.Get().(*mac)
	defer s.macs.Put(m)
	m.Reset()
	for _, part := range parts {
		m.Write(part)
	}
	return hex.AppendEncode(dst, m.Sum(m.sum[:0]))
}

// decode checks a ZeroMQ message's signature before it parses anything, and splits off its routing prefix.
func (s *signer) decode(frames [][]byte) (route [][]byte, m *Message, err error) {
	at := slices.IndexFunc(frames, func(frame []byte) bool { return string(frame) == delimiter })
	if at < 0 {
		return nil, nil, errors.New("it has no " + delimiter + " frame, so it is not a Jupyter message")
	}
	route, frames = frames[:at], frames[at+1:]
	if len(frames) < 5 {
		return nil, nil, fmt.Errorf("it has %d frames after %s, and needs a signature, a header, a parent, metadata and content",
			len(frames), delimiter)
	}
	if s.macs != nil {
		var room [2 * sha512.Size]byte
		if !hmac.Equal(frames[0], s.appendSignature(room[:0], [4][]byte(frames[1:5]))) {
			return nil, nil, errSignature
		}
		if !s.remember(frames[0]) {
			return nil, nil, errReplay
		}
	}
	m, err = parseParts(frames[1:])
	return route, m, err
}

// remember reports whether a valid signature is new.
func (s *signer) remember(signature []byte) bool {
	var key [8]byte
	_, _ = hex.Decode(key[:], signature[:2*len(key)]) // it equals our own hex
	s.mu.Lock()
	defer s.mu.Unlock()
	_, inRecent := s.recent[key]
	_, inOlder := s.older[key]
	if inRecent || inOlder {
		return false
	}
	if len(s.recent) == rememberedSignatures {
		s.recent, s.older = map[[8]byte]struct{}{}, s.recent
	}
	s.recent[key] = struct{}{}
	return true
}

// encode adds m to p as one signed ZeroMQ message behind the frames of prefix.
func (s *signer) encode(p *packet, prefix [][]byte, m *Message) {
	for _, frame := range prefix {
		p.add(flagMore, frame)
	}
	parts := m.parts()
	var room [2 * sha512.Size]byte
	p.addCopy(flagMore, []byte(delimiter))
	p.addCopy(flagMore, s.appendSignature(room[:0], parts))
	p.addMessage(append(parts[:], m.Buffers...))
}
