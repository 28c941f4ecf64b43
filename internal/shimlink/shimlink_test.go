package shimlink

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

// transcript records what a Receiver is told, joining adjacent text of one stream.
type transcript struct{ entries []string }

func (r *transcript) Text(s Stream, text string) {
	prefix := fmt.Sprintf("%d:", s)
	if last := len(r.entries) - 1; last >= 0 && strings.HasPrefix(r.entries[last], prefix) {
		r.entries[last] += text
		return
	}
	r.entries = append(r.entries, prefix+text)
}

func (r *transcript) Frame(f Frame) {
	if f.Type != Fence {
		r.entries = append(r.entries, fmt.Sprint("frame ", f.ID))
	}
}
func (r *transcript) Broken(error) {}
func (r *transcript) Settle()      {}

func mark(n uint32) []byte { return binary.LittleEndian.AppendUint32([]byte(markPrefix), n) }

func TestFramesSurviveAnyCutting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var want []Frame
		var wire []byte
		for range rapid.IntRange(1, 5).Draw(t, "frames") {
			f := Frame{
				Type: Type(rapid.IntRange(int(Hello), int(Frozen)).Draw(t, "type")),
				ID:   rapid.Uint32().Draw(t, "id"), Fence: rapid.Uint32().Draw(t, "fence"),
				Parts: rapid.SliceOfN(rapid.SliceOf(rapid.Byte()), 1, 4).Draw(t, "parts"),
			}
			want, wire = append(want, f), append(wire, f.Encode()...)
		}
		d := decoder{maxDisplay: MaxFrame}
		var got []Frame
		for len(wire) > 0 {
			n := rapid.IntRange(1, len(wire)).Draw(t, "cut")
			var err error
			got, err = d.feed(got, wire[:n])
			if err != nil {
				t.Fatal(err)
			}
			wire = wire[n:]
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestBadFramesAreNamed(t *testing.T) {
	patch := func(f Frame, at int, value uint32) []byte {
		wire := f.Encode()
		binary.LittleEndian.PutUint32(wire[at:], value)
		return wire
	}
	done := Frame{Type: Done, Parts: [][]byte{[]byte("{}")}}
	for want, wire := range map[string][]byte{
		"unknown type 2":        Frame{Type: Execute, Parts: done.Parts}.Encode(),
		"0 bytes in 0 parts":    Frame{Type: Done}.Encode(),
		"the limit is":          patch(done, 0, 1<<31),
		"do not add up":         patch(done, headerSize, 1),
		"parts do not add up t": patch(done, headerSize, 1<<31),
	} {
		if _, err := new(decoder).feed(nil, wire); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLargeDisplayIsSkippedAndTheStreamGoesOn(t *testing.T) {
	done := Frame{Type: Done, ID: 1, Parts: [][]byte{[]byte("{}")}}
	wire := append(Frame{Type: Display, ID: 1, Parts: [][]byte{[]byte("{}"), make([]byte, 101)}}.Encode(), done.Encode()...)
	d := decoder{maxDisplay: 100}
	got, err := d.feed(nil, wire)
	if want := []Frame{{Type: Display, ID: 1}, done}; err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, %v", got, err)
	}
}

// A shim's writes interleave with the host's reads in every way that the kernel allows.
func TestOrderHoldsWheneverTheHostReads(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var pipes [2][]byte
		var socket []Frame
		var writes []func()
		var want, got transcript
		current, fence := Stdout, uint32(0)
		fenced := func(kind Type) {
			fence++
			f := Frame{Type: kind, ID: fence, Fence: fence}
			want.Frame(f)
			writes = append(writes,
				func() { pipes[0] = append(pipes[0], mark(f.Fence)...) },
				func() { pipes[1] = append(pipes[1], mark(f.Fence)...) },
				func() { socket = append(socket, f) })
		}
		for _, step := range rapid.SliceOf(rapid.IntRange(0, 2)).Draw(t, "steps") {
			if step == 2 {
				fenced(Display)
				continue
			}
			stream, text := Stream(step), rapid.StringN(1, 4, -1).Draw(t, "text")
			if stream != current {
				current = stream
				fenced(Fence)
			}
			want.Text(stream, text)
			for _, b := range []byte(text) {
				writes = append(writes, func() { pipes[stream] = append(pipes[stream], b) })
			}
		}
		advance := func() {
			n := min(len(writes), rapid.IntRange(0, 6).Draw(t, "writes"))
			for _, write := range writes[:n] {
				write()
			}
			writes = writes[n:]
		}
		m := merger{to: &got}
		for rounds := 0; len(writes)+len(socket)+len(pipes[0])+len(pipes[1]) > 0; rounds++ {
			if rounds > 200 {
				for _, write := range writes {
					write()
				}
				writes = nil
			}
			frames := socket
			socket = nil
			for s := range pipes {
				advance()
				m.add(Stream(s), pipes[s])
				pipes[s] = nil
			}
			m.deliver(frames)
		}
		if !reflect.DeepEqual(got.entries, want.entries) {
			t.Fatalf("got %q, want %q", got.entries, want.entries)
		}
	})
}

func TestForgedMarkHoldsNothingPastTheCellsEnd(t *testing.T) {
	var got transcript
	m := merger{to: &got}
	m.add(Stdout, append(append([]byte("a"), mark(1<<30)...), "b\xffc"...))
	m.deliver([]Frame{{Type: Done, ID: 7}})
	if want := []string{"0:ab\uFFFDc", "frame 7"}; !reflect.DeepEqual(got.entries, want) {
		t.Fatalf("got %q", got.entries)
	}
}

func FuzzDecoder(f *testing.F) {
	f.Add(Frame{Type: Display, ID: 1, Fence: 1, Parts: [][]byte{[]byte("{}"), []byte(`{"text/plain":"1"}`)}}.Encode(), uint8(3))
	f.Fuzz(func(t *testing.T, wire []byte, cut uint8) {
		d := decoder{maxDisplay: MaxFrame}
		at := min(int(cut), len(wire))
		frames, err := d.feed(nil, wire[:at])
		if err == nil {
			frames, _ = d.feed(frames, wire[at:])
		}
		var again []byte
		for _, frame := range frames {
			again = append(again, frame.Encode()...)
		}
		if !bytes.HasPrefix(wire, again) {
			t.Fatalf("decoded %x from %x", again, wire)
		}
	})
}

func FuzzMerger(f *testing.F) {
	f.Add(append([]byte("é"), mark(1)...), []byte("\xe9\x9b"), uint8(1), uint32(1))
	f.Fuzz(func(t *testing.T, out, errs []byte, cut uint8, fence uint32) {
		var got transcript
		m := merger{to: &got}
		at := min(int(cut), len(out))
		m.add(Stdout, out[:at])
		m.deliver([]Frame{{Type: Fence, Fence: fence}})
		m.add(Stdout, out[at:])
		m.add(Stderr, errs)
		m.flush()
		text := ""
		for _, entry := range got.entries {
			if !utf8.ValidString(entry) {
				t.Fatalf("%q is not UTF-8", entry)
			}
			if rest, ok := strings.CutPrefix(entry, "0:"); ok {
				text += rest
			}
		}
		if utf8.Valid(out) && text != string(out) {
			t.Fatalf("got %q, want %q", text, out)
		}
	})
}
