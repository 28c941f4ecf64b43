// Package clusterapi has what a router and a worker say to each other. Package fleet gives the reasons.
//
// A call is a POST of a [Request] to Prefix and the call's name, with the operator's token. A client's
// request is passed on as it is, with the headers below.
package clusterapi

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/hex"
	"slices"
	"strings"
	"time"
)

// Prefix begins the path of each call.
const Prefix = "/api/cluster/"

// StatusPeriod is how often a router asks each worker for its Status.
const StatusPeriod = time.Second

// The calls, and what each answers.
const (
	CallStatus  = "status"  // a Status. Takes Fate and Kernels.
	CallUsage   = "usage"   // the Usage of Key.Owner
	CallList    = "list"    // every Key that the worker has
	CallFind    = "find"    // a Finding for Key, or else for Place. Takes PeersDigest.
	CallReserve = "reserve" // lets a request that has Ticket create the Names of Key.Owner
	CallCancel  = "cancel"  // voids Key.Owner's Ticket
	CallDismiss = "dismiss" // closes each link that came through Router, between two of its calls
	CallPeers   = "peers"   // records the workers of Join, and forgets Leave

	// These are the steps of a move, and take a Move.
	CallExport  = "export"  // seals the sandbox, and answers with an archive of it
	CallImport  = "import"  // keeps the archive in the body aside. The Move is in MoveHeader.
	CallUnseal  = "unseal"  // gives the move up, unless it has been decided
	CallDecide  = "decide"  // chooses this copy if it can, and answers with the chosen Move, or an empty one
	CallAccept  = "accept"  // makes the copy a sandbox, if it is still aside
	CallDiscard = "discard" // removes the copy, if it is still aside
	CallDrop    = "drop"    // removes the original
)

const (
	// WorkerHeader has the ID of the worker that a request is meant for. It also marks the worker's
	// answer 421, which says that the request is for another worker, and that nothing was done.
	WorkerHeader = "Kern-Worker"
	// TicketHeader has a ticket that was given to CallReserve, or else NoSandbox, which asks for the
	// answer to a name that no worker has.
	TicketHeader = "Kern-Ticket"
	NoSandbox    = "none"
	// RouterHeader has a random name of the router, on a link.
	RouterHeader = "Kern-Router"
	// ElsewhereHeader has the caller's Usage of the other workers, as JSON. A request that may start a
	// sandbox under a quota gets 421 without it.
	ElsewhereHeader = "Kern-Elsewhere"
	// MoveHeader has a Move, as JSON.
	MoveHeader = "Kern-Move"
)

// Key names a sandbox.
type Key struct {
	Owner string `json:"owner"`
	Name  string `json:"name"`
}

// Place is a digest of the key. The labels of a sandbox's ports have it.
func (k Key) Place() string {
	sum := sha256.Sum256([]byte(k.Owner + "/" + k.Name))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:20])
}

// Request has the fields of every call.
type Request struct {
	Key    Key      `json:"key,omitzero"`
	Place  string   `json:"place,omitzero"`
	Ticket string   `json:"ticket,omitzero"`
	Names  []string `json:"names,omitzero"`
	Router string   `json:"router,omitzero"`
	Move   Move     `json:"move,omitzero"`
	Fate   Fate     `json:"fate,omitzero"`
	// Kernels counts each user's on the other workers. Nil changes nothing.
	Kernels     map[string]int `json:"kernels,omitzero"`
	PeersDigest string         `json:"peers_digest,omitzero"`
	Join        []Peer         `json:"join,omitzero"`
	Leave       string         `json:"leave,omitzero"`
}

// Fate says what becomes of a worker. The zero Fate says nothing.
type Fate string

const (
	// Return is that of a worker that is stopping, and will be started again with its folder.
	Return Fate = "return"
	// Retire is that of a worker that goes for good. It holds until the worker's process ends.
	Retire Fate = "retire"
	// Released is that of a retired worker that has no sandbox, and that no record names.
	Released Fate = "released"
)

// Status describes a worker.
type Status struct {
	// ID is random, and lasts as long as the worker's sandboxes do. Lasts says that they outlive its process.
	ID    string `json:"id"`
	Lasts bool   `json:"lasts"`
	// Ready says that a box can start, and Load how much of the worker is in use, from 0 to 1.
	Ready bool    `json:"ready"`
	Load  float64 `json:"load"`
	// Stopping says that it has been told to stop, and waits to hear its Fate.
	Stopping bool `json:"stopping"`
	Retiring bool `json:"retiring"`
	// Closing says that it is about to close its connections, which would lose a request on its way.
	Closing bool `json:"closing"`
	// Sandboxes counts all users', and Kernels each user's.
	Sandboxes int            `json:"sandboxes"`
	Kernels   map[string]int `json:"kernels"`
	// Quota is each user's. Zero is none.
	Quota     Usage `json:"quota"`
	QuotaRuns int   `json:"quota_runs"`
	// Moves are those that wait for their next step here.
	Moves []Move `json:"moves"`
}

// Usage counts what one user has. Sandboxes includes the names that are reserved.
type Usage struct {
	Sandboxes int `json:"sandboxes"`
	Kernels   int `json:"kernels"`
}

// Holding is what a worker has of a name.
type Holding int

const (
	// Absent promises that the worker will not create the name without a later CallReserve.
	Absent Holding = iota
	// Reserved is a name that it may create.
	Reserved
	// Leaving is a sandbox that is being moved away.
	Leaving
	// Present is a sandbox that it serves.
	Present
)

// Finding is a worker's answer about a name.
type Finding struct {
	Holding Holding `json:"holding"`
	// Left is the Copy of the last move of that name away from this worker.
	Left     string `json:"left,omitzero"`
	Retiring bool   `json:"retiring,omitzero"`
	// Peers is nil unless Request.PeersDigest is set, and is not theirs.
	Peers []Peer `json:"peers,omitzero"`
}

// Peer is a worker that may have sandboxes. Name is for people.
type Peer struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// Digest tells one set of peers from another.
func Digest(peers []Peer) string {
	ids := make([]string, len(peers))
	for i, peer := range peers {
		ids[i] = peer.ID
	}
	slices.Sort(ids)
	sum := sha256.Sum256([]byte(strings.Join(ids, "\n")))
	return hex.EncodeToString(sum[:16])
}

// Move is one attempt to take a sandbox from one worker to another. Copy is random.
type Move struct {
	Key  Key    `json:"key"`
	Copy string `json:"copy"`
	From string `json:"from"`
	To   string `json:"to"`
}

// TagLength is how much of a worker's ID begins the ids of its kernels and sessions.
const TagLength = 8

// ForkMark comes between a parent's name and the 20 hex digits that a worker adds to name a fork.
// They begin with the worker's tag.
const ForkMark = ".fork-"

// ForkTag returns the tag of the worker that made a name up, or "".
func ForkTag(name string) string {
	at := len(name) - 20
	if at < 0 || !strings.HasSuffix(name[:at], ForkMark) || strings.Trim(name[at:], "0123456789abcdef") != "" {
		return ""
	}
	return name[at : at+TagLength]
}
