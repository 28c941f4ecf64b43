package warmbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/join"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/reaper"
)

// startConsole starts a Python that runs each piece of code that check sends it.
func startConsole(t *testing.T, l *Launcher) *running {
	t.Helper()
	return startIn(t, l, pythonCommand(prelude+`
for line in sys.stdin:
    exec(eval(line))
    print("checked")`))
}

func (r *running) check(code string) {
	r.t.Helper()
	boxtest.Must(fmt.Fprintln(r.control, strconv.Quote(code)))
	r.expect("checked")
}

func identified(t *testing.T, source, target string, readOnly bool) reaper.Mount {
	t.Helper()
	var st unix.Stat_t
	boxtest.RequireOK(t, unix.Stat(source, &st))
	return reaper.Mount{Source: source, Target: target, ReadOnly: readOnly, Device: st.Dev, Inode: st.Ino}
}

func TestJoinAddsMountsAndLinks(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		data := t.TempDir()
		file := boxtest.PutFile(t, data+"/guarded/file", "text")
		l := launcherFor(t, Policy{Engine: engine})
		r, other := startConsole(t, l), startConsole(t, l)
		r.check(`etc = set(os.listdir("/etc")); open("/dev/shm/mine", "w")`)
		change := join.Change{
			Mounts: []reaper.Mount{
				identified(t, data+"/guarded", "/new/rw/guarded", true), identified(t, data, "/new/rw", false),
				identified(t, data, "/new/rw-not", true), identified(t, data, "/tmp/deep/data", true),
				identified(t, file, "/etc/one", true), identified(t, file, "/etc/deep/two", true),
				identified(t, "/dev/zero", "/dev/more/zero", true),
			},
			Dirs: []string{"/empty/folder"}, Links: []reaper.Link{{Path: "/links/data", To: "/new/rw"}, {Path: "/etc/link", To: "one"}},
		}
		for range 2 {
			boxtest.RequireOK(t, r.inside.Apply(t.Context(), change))
			r.check(`
for path in "/links/data/guarded/file", "/new/rw-not/guarded/file", "/tmp/deep/data/guarded/file", "/etc/link", "/etc/deep/two":
    assert open(path).read() == "text"
    fails(open, path, "w")
    assert os.statvfs(path).f_flag & (os.ST_NOSUID | os.ST_NODEV) == os.ST_NOSUID | os.ST_NODEV
open("/new/rw/made", "w")
for folder in "/", "/new", "/etc", "/etc/deep", "/dev", "/empty/folder", "/new/rw-not":
    fails(open, folder + "/made", "w")
assert set(os.listdir("/etc")) == etc | {"one", "deep", "link"} and "localhost" in open("/etc/hosts").read()
assert open("/dev/more/zero", "rb").read(1) == b"\0"
os.stat("/dev/shm/mine"), os.openpty(), open("/dev/null", "w")`)
		}
		if !hostfs.IsFile(data + "/made") {
			t.Error("the write did not reach the host")
		}
		for _, box := range []*running{other, startConsole(t, l)} {
			box.check(`assert not any(map(os.path.lexists, ["/new", "/etc/one", "/etc/link", "/dev/more"]))`)
		}
	})
}

func TestJoinKeepsWhatAMountWouldHide(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		data, inner := t.TempDir(), t.TempDir()
		boxtest.PutFile(t, data+"/inner/hidden", "")
		r := startConsole(t, launcherFor(t, Policy{Engine: engine, Mounts: []Mount{{Source: inner, Target: "/data/inner"}}}))
		r.check(`os.chdir("/data/inner")`)
		boxtest.RequireOK(t, r.inside.Apply(t.Context(), join.Change{
			Mounts: []reaper.Mount{identified(t, data, "/data", true)}, Keep: []string{"/data/inner"},
		}))
		r.check(`open("/data/inner/made", "w"), fails(open, "../made", "w"); assert os.listdir("../inner") == ["made"]`)
	})
}

func TestJoinFollowsNoLinkAndChecksTheSource(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		data := t.TempDir()
		r := startConsole(t, launcherFor(t, Policy{Engine: engine}))
		r.check(`os.symlink("/usr", "/tmp/link"), open("/tmp/file", "w")`)
		replaced := identified(t, data, "/data", true)
		replaced.Source = t.TempDir()
		for _, c := range []struct {
			mount reaper.Mount
			words string
		}{
			{replaced, "was replaced"},
			{identified(t, boxtest.PutLink(t, filepath.Join(t.TempDir(), "link"), data), "/data", true), "is a link"},
			{identified(t, data, "/tmp/link", true), "is a link"},
			{identified(t, data, "/tmp/link/share", true), "is a link"},
			{identified(t, data, "/tmp/file", true), "not a directory"},
			{identified(t, data, "/", true), "root"},
		} {
			good := identified(t, filepath.Dir(boxtest.PutFile(t, t.TempDir()+"/file", "")), "/good", true)
			boxtest.WantError(t, r.inside.Apply(t.Context(), join.Change{Mounts: []reaper.Mount{good, c.mount}}), c.words)
			r.check(`assert not os.path.exists("/good/file")`)
		}
		boxtest.WantError(t, r.inside.Apply(t.Context(), join.Change{Links: []reaper.Link{{Path: "/tmp/link", To: "/etc"}}}), "exists")
	})
}

func TestJoinRestrictsMountsInsideTheSource(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		if !isInner() {
			boxtest.MustPass(t, nest(t, innerCommand(t, thisTest(t))))
			return
		}
		data := t.TempDir()
		mount := func(dir string) {
			boxtest.RequireOK(t, errors.Join(os.Mkdir(dir, 0o755), unix.Mount("tmpfs", dir, "tmpfs", 0, "")))
			t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
			boxtest.PutFile(t, dir+"/file", "")
		}
		mount(data + "/an inner")
		boxtest.RequireOK(t, unix.Mount("", data+"/an inner", "", unix.MS_SHARED, ""))
		r := startConsole(t, launcherFor(t, Policy{Engine: engine}))
		boxtest.RequireOK(t, r.inside.Apply(t.Context(), join.Change{Mounts: []reaper.Mount{identified(t, data, "/data", true)}}))
		mount(data + "/an inner/later")
		r.check(`
flags = os.ST_RDONLY | os.ST_NOSUID | os.ST_NODEV
assert os.statvfs("/data/an inner/file").f_flag & flags == flags and os.listdir("/data/an inner/later") == []`)
	})
}

func TestJoinOpensSocketsInTheBox(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		r := startConsole(t, launcherFor(t, Policy{Engine: engine}))
		stream := join.Socket{Family: unix.AF_INET, Type: unix.SOCK_STREAM}
		var all sync.WaitGroup
		for port := 80; port < 84; port++ {
			all.Go(func() {
				file := os.NewFile(uintptr(boxtest.Must(r.inside.Sockets(t.Context(), stream))[0]), "socket")
				defer file.Close()
				address := &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}
				if err := errors.Join(unix.Bind(int(file.Fd()), address), unix.Listen(int(file.Fd()), 1)); err != nil {
					t.Error(err)
				}
				listener := boxtest.Must(net.FileListener(file))
				t.Cleanup(func() { listener.Close() })
			})
		}
		all.Wait()
		r.check(`[socket.create_connection(("127.0.0.1", port)) for port in range(80, 84)]`)

		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := r.inside.Sockets(cancelled, stream); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v after a cancellation", err)
		}
		r.Kill()
		<-r.ended
		if _, err := r.inside.Sockets(t.Context(), stream); !errors.Is(err, join.ErrEnded) {
			t.Errorf("got %v from a box that has ended", err)
		}
		_, err := startConsole(t, launcherFor(t, Policy{Engine: engine, Network: true})).inside.Sockets(t.Context(), stream)
		boxtest.WantError(t, err, "no net namespace of its own")
	})
}

func TestJoiningAsTheOtherUser(t *testing.T) {
	passAsTheOtherUser(t, "^TestJoin(Adds|Keeps|Opens)")
}

func TestJoiningOnAKernelWithoutMountSetattr(t *testing.T) {
	if !isInner() {
		boxtest.MustPass(t, innerCommand(t, thisTest(t)))
		return
	}
	filterThisProcess(t, unix.ENOSYS, bpf.JumpIf{Val: unix.SYS_MOUNT_SETATTR, SkipFalse: 1})
	boxtest.MustPass(t, nest(t, innerCommand(t, "^TestJoin(Adds|Restricts)/builtin")))
}
