package reaper

import (
	gobuild "go/build"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestASpecSurvivesTheWire(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := rapid.Make[Spec]().Draw(t, "spec")
		message := sent.Encode()
		var got Spec
		if err := decode(message[4:], got.visit); err != nil || word(message) != len(message)-4 {
			t.Fatal(err)
		}
		for i := range reflect.TypeFor[Spec]().NumField() {
			want, have := reflect.ValueOf(sent).Field(i), reflect.ValueOf(got).Field(i)
			if empty := want.Kind() == reflect.Slice && want.Len()+have.Len() == 0; !empty && !reflect.DeepEqual(want.Interface(), have.Interface()) {
				t.Fatalf("field %d: got %v, want %v", i, have, want)
			}
		}
		if decode(message[4:len(message)-1], new(Spec).visit) == nil {
			t.Fatal("a cut message was accepted")
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add((&Spec{Argv: []string{"a"}, Mounts: []Mount{{Source: "/a"}}}).Encode()[4:])
	f.Add([]byte(`a /b\040c\1`))
	f.Fuzz(func(t *testing.T, body []byte) {
		parseMountPoints(string(body))
		var spec, again Spec
		if decode(body, spec.visit) == nil && (decode(spec.Encode()[4:], again.visit) != nil || !reflect.DeepEqual(spec, again)) {
			t.Fatalf("%+v came back as %+v", spec, again)
		}
	})
}

func TestMountPointsAreUnescaped(t *testing.T) {
	got := parseMountPoints("proc /proc proc rw 0 0\nx /a\\040b\\134 ext4 rw 0 0\n")
	if !slices.Equal(got, []string{"/proc", `/a b\`}) {
		t.Errorf("%q", got)
	}
}

func TestTheReaperStartsBeforeOtherInitialisers(t *testing.T) {
	self, err := gobuild.ImportDir(".", 0)
	if want := []string{"errors", "strconv", "syscall", "unsafe"}; err != nil || !slices.Equal(self.Imports, want) {
		t.Errorf("the package imports %v (%v), and may import only %v", self.Imports, err, want)
	}
}
