package pool

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
)

// A request that is let in must find its sandbox, or its client would be told that there is none.
func TestASandboxThatIsArrivingLetsNoRequestIn(t *testing.T) {
	from, to := openPool(t, 1), openPool(t, 1)
	var moves []clusterapi.Move
	for n := range 20 {
		key := clusterapi.Key{Owner: "ada", Name: fmt.Sprint(n)}
		if _, _, err := from.Ensure(key.Owner, key.Name, Settings{}); err != nil {
			t.Fatal(err)
		}
		moves = append(moves, clusterapi.Move{Key: key, Copy: key.Name})
	}
	from.member.retiring.Store(true)
	for _, move := range moves {
		var archive bytes.Buffer
		if err := errors.Join(from.member.Export(t.Context(), move, &archive), to.member.Import(move, &archive)); err != nil {
			t.Fatal(err)
		}
		accepted := make(chan error, 1)
		go func() { accepted <- to.member.Accept(move) }()
		for ended := false; ; ended = len(accepted) > 0 {
			done, err := to.member.Admit(move.Key, "", true)
			if err == nil {
				_, err = to.Sandbox(move.Key.Owner, move.Key.Name)
				done()
			}
			if err == nil {
				break
			} else if kind := kindOf(err); ended || kind != Elsewhere && kind != Moving {
				t.Fatal(err)
			}
		}
		if err := <-accepted; err != nil {
			t.Fatal(err)
		}
	}
}
