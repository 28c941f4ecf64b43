package spares

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

type thing struct{ dead, closed bool }

func (t *thing) Alive() bool { return !t.dead }

func (t *thing) Close() error {
	t.closed = true
	return nil
}

func settle() {
	time.Sleep(time.Hour) // of the test's own clock
	synctest.Wait()
}

func TestSparesAreHandedOutOnceAndNeverDead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var made []*thing
		pool := New(2, func() (*thing, error) {
			made = append(made, &thing{})
			return made[len(made)-1], nil
		})
		made[0].dead = true
		if got, _ := pool.Take(); got != made[1] {
			t.Fatal("the live spare was not the one handed out")
		}
		if _, ok := pool.Take(); ok {
			t.Fatal("a spare was handed out twice")
		}
		pool.Close()
		if len(made) != 2 || !made[0].closed || made[1].closed {
			t.Fatalf("made %d; the dead one closed: %v; the taken one closed: %v", len(made), made[0].closed, made[1].closed)
		}
	})
}

func TestAFailedStartIsTriedAgainOnlyAfterATake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tries, spare := 0, &thing{}
		pool := New(1, func() (*thing, error) {
			tries++
			if tries == 1 {
				return nil, errors.New("not now")
			}
			return spare, nil
		})
		settle()
		if tries != 1 {
			t.Fatalf("%d tries before anyone asked", tries)
		}
		if _, ok := pool.Take(); ok {
			t.Fatal("a spare that failed was handed out")
		}
		settle()
		pool.Close()
		if tries != 2 || !spare.closed {
			t.Fatalf("%d tries; closed: %v", tries, spare.closed)
		}
	})
}
