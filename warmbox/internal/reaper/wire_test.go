package reaper

import (
	gobuild "go/build"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestASpecSurvivesTheWire(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := rapid.Make[Spec]().Draw(t, "spec")
		message := EncodeRequest(&sent)
		got, err := decodeRequest(message[4:])
		if err != nil || word(message) != len(message)-4 {
			t.Fatal(err)
		}
		for i := range reflect.TypeFor[Spec]().NumField() {
			want, have := reflect.ValueOf(sent).Field(i), reflect.ValueOf(got).Elem().Field(i)
			if empty := want.Kind() == reflect.Slice && want.Len()+have.Len() == 0; !empty && !reflect.DeepEqual(want.Interface(), have.Interface()) {
				t.Fatalf("field %d: got %v, want %v", i, have, want)
			}
		}
		if _, err := decodeRequest(message[4 : len(message)-1]); err == nil {
			t.Fatal("a cut message was accepted")
		}
	})
}

func TestEventsSurviveTheWire(t *testing.T) {
	for _, sent := range []Event{Started{Pid: 2, Spawner: 3}, Spawned{Step: StepRun, Errno: 2}, Exited{Pid: 1 << 21, Status: 137 << 8}, Swept{}} {
		if got, err := DecodeEvent([EventSize]byte(sent.encode())); got != sent || err != nil {
			t.Errorf("%#v came back as %#v, %v", sent, got, err)
		}
	}
	if _, err := DecodeEvent([EventSize]byte{}); err == nil {
		t.Error("an event of no kind was accepted")
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(EncodeRequest(&Spec{Argv: []string{"a"}, Mounts: []Mount{{Source: "/a"}}})[4:])
	f.Add(EncodeRequest(&Spawn{Argv: []string{"a"}, Dir: "/", Tag: 1})[4:])
	f.Add([]byte(`a /b\040c\1`))
	f.Fuzz(func(t *testing.T, body []byte) {
		ParseMountPoints(string(body))
		request, err := decodeRequest(body)
		if err != nil {
			return
		}
		if again, err := decodeRequest(EncodeRequest(request)[4:]); err != nil || !reflect.DeepEqual(request, again) {
			t.Fatalf("%+v came back as %+v", request, again)
		}
	})
}

func TestMountPointsAreUnescaped(t *testing.T) {
	got := ParseMountPoints("proc /proc proc rw 0 0\nx /a\\040b\\134 ext4 rw 0 0\n")
	if !slices.Equal(got, []string{"/proc", `/a b\`}) {
		t.Errorf("%q", got)
	}
}

func TestTheReaperStartsBeforeOtherInitialisers(t *testing.T) {
	for _, dir := range []string{".", "../script"} {
		self, err := gobuild.ImportDir(dir, 0)
		imports := slices.DeleteFunc(self.Imports, func(path string) bool { return strings.HasSuffix(path, "/script") })
		want := []string{"errors", "runtime", "strconv", "syscall", "unsafe"}
		if err != nil || slices.ContainsFunc(imports, func(path string) bool { return !slices.Contains(want, path) }) {
			t.Errorf("%s imports %v (%v), and may import only %v", dir, imports, err, want)
		}
	}
}
