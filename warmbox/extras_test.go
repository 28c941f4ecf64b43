package warmbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/boxtest"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/gpu"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/hostfs"
	"github.com/kern-kernel/kern-kernel/warmbox/internal/plan"
)

func wantRefusal(t *testing.T, err error, words ...string) {
	t.Helper()
	boxtest.WantError(t, err, words...)
	if !errors.Is(err, ErrPolicy) {
		t.Errorf("%v is no policy error", err)
	}
}

// inRunningAndLaterBoxes checks code in a box that started before allow, and in one that starts after.
func inRunningAndLaterBoxes(t *testing.T, l *Launcher, allow func() error, code string) {
	t.Helper()
	r := startIn(t, l, Command{Argv: []string{"python3", "-u", "-c", prelude + "input()\n" + code + "\nprint('checked')"}})
	boxtest.RequireOK(t, errors.Join(allow(), allow()))
	r.send()
	r.expect("checked")
	boxtest.WantText(t, outputOf(t, l, Command{Argv: []string{"python3", "-c", prelude + code + "\nprint('checked')"}}), "checked")
}

const printLimits = `
def limits():
    shm = os.statvfs("/dev/shm")
    print(int(open("/sys/fs/cgroup/memory.max").read()) >> 20, shm.f_blocks * shm.f_frsize >> 20)
`

func TestTheMemoryLimitChangesInARunningBox(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l := launcherFor(t, Policy{Engine: engine, Memory: 64 * mib})
		r := startIn(t, l, pythonCommand(prelude+printLimits+`
limits(); input()
x = b"x" * (120 << 20)
open("/tmp/big", "wb").write(x[:40 << 20])
limits(); input()
del x; os.unlink("/tmp/big"); print("freed"); input()
limits(); x = b"x" * (150 << 20); input()`))
		r.SetBusy(true)
		r.expect("64 32")
		boxtest.RequireOK(t, l.SetMemory(400*mib))
		r.send()
		r.expect("400 200")
		boxtest.WantText(t, outputOf(t, l, pythonCommand(prelude+printLimits+"limits()")), "400 200")

		wantRefusal(t, l.SetMemory(100*mib), "holds", "would be killed")
		wantRefusal(t, l.SetMemory(0), "at least 1m")
		r.send()
		r.expect("freed")
		boxtest.RequireOK(t, l.SetMemory(100*mib))
		r.send()
		r.expect("100 50")
		if exit := awaitExit(t, r.Main()); exit.Cause != CauseMemory || r.Limits().Memory != 100*mib || l.Memory() != 100*mib {
			t.Errorf("%+v under %+v", exit, r.Limits())
		}
	})
}

func TestABoxThatIsStartingGetsTheNewLimit(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l := launcherFor(t, Policy{Engine: engine})
		started := make(chan struct{})
		var raising sync.WaitGroup
		raising.Go(func() {
			for limit := l.Memory(); ; limit += 2 * mib {
				select {
				case <-started:
					return
				default:
					if err := l.SetMemory(limit); err != nil {
						t.Error(err)
					}
				}
			}
		})
		r := startIn(t, l, pythonCommand(prelude+printLimits+"input(); limits()"))
		close(started)
		raising.Wait()
		r.send()
		r.expect(fmt.Sprint(l.Memory()/mib, l.Memory()/mib/2))
	})
}

func homeWithSettings(t *testing.T) string {
	home := hostfs.RealPath(t.TempDir())
	for name, value := range map[string]string{"HOME": home, "XDG_CONFIG_HOME": "", "IPYTHONDIR": "", "MPLCONFIGDIR": "", "MATPLOTLIBRC": ""} {
		t.Setenv(name, value)
	}
	for name, text := range map[string]string{
		".gitconfig":        "[include]\npath = .identity\n[credential]\nhelper = hunter2\n[user]\nsigningkey = hunter2\n",
		".identity":         "[user]\nname = \"A \\\"B\\\" é\"\nemail = a@example.org\n",
		"dotfiles/first.py": "x = 1", ".config/matplotlib/matplotlibrc": "font.size: 3", ".git-credentials": "hunter2",
		".ipython/profile_default/history.sqlite": "hunter2", ".ipython/profile_default/startup/notes.txt": "hunter2",
	} {
		boxtest.PutFile(t, filepath.Join(home, name), text)
	}
	boxtest.PutLink(t, home+"/.ipython/profile_default/startup/00.py", home+"/dotfiles/first.py")
	return home
}

func TestSettingsAreCopiedByName(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		homeWithSettings(t)
		l := launcherFor(t, Policy{Engine: engine})
		const hidden = `assert not os.path.exists("/.kern-kernel/settings") and not os.path.exists("/etc/gitconfig")`
		checkIn(t, l, hidden)
		inRunningAndLaterBoxes(t, l, func() error { return l.AllowSettings(t.Context()) }, `
import subprocess
assert subprocess.getoutput("git config --list") == 'user.name=A "B" é\nuser.email=a@example.org'
files = [f"{top}/{name}" for top, _, names in os.walk("/.kern-kernel/settings") for name in names]
assert sorted(map(os.path.basename, files)) == ["00.py", "gitconfig", "matplotlibrc"], files
for path in files + ["/etc/gitconfig"]:
    fails(open, path, "a")`)
		setup := pythonCommand(prelude + hidden)
		setup.Setup = true
		outputOf(t, l, setup)
	})
}

func TestASettingThatLeadsElsewhereIsRefused(t *testing.T) {
	home, workspace := homeWithSettings(t), hostfs.RealPath(t.TempDir())
	planted := boxtest.PutLink(t, workspace+"/start.py", boxtest.PutFile(t, home+"/diary", "hunter2"))
	for target, why := range map[string]string{planted: "a cell could have made", home + "/.git-credentials": "credentials"} {
		link := boxtest.PutLink(t, home+"/.ipython/profile_default/startup/10.py", target)
		l := launcherFor(t, Policy{Engine: EngineBuiltin, Workspace: workspace})
		wantRefusal(t, l.AllowSettings(t.Context()), why)
		checkIn(t, l, `assert not os.path.exists("/.kern-kernel/settings")`)
		boxtest.RequireOK(t, os.Remove(link))
	}
}

// madeUpMachine makes each entry: "PATH -> TARGET" is a link, and a path in /dev stands for /dev/zero.
func madeUpMachine(t *testing.T, entries ...string) gpu.Host {
	root := hostfs.RealPath(t.TempDir())
	for _, entry := range entries {
		if path, to, isLink := strings.Cut(entry, " -> "); isLink {
			boxtest.PutLink(t, root+path, root+to)
		} else if strings.HasPrefix(entry, "/dev/") {
			boxtest.PutLink(t, root+entry, "/dev/zero")
		} else {
			boxtest.PutFile(t, root+entry, entry)
		}
	}
	return gpu.Host(root)
}

func nvidiaMachine(t *testing.T) gpu.Host {
	return madeUpMachine(t, "/dev/nvidia0", "/dev/nvidia1", "/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvram",
		"/dev/nvidia-caps/nvidia-cap1", "/dev/nvidia-caps/nvidia-cap12", "/sys/module/nvidia/initstate", "/usr/bin/nvidia-smi",
		"/usr/lib64/libcuda.so.580.1", "/usr/lib64/libcuda.so.1 -> /usr/lib64/libcuda.so.580.1", "/usr/lib64/libc.so.6")
}

func amdMachine(t *testing.T) gpu.Host {
	return madeUpMachine(t, "/dev/kfd", "/dev/dri/card0", "/dev/dri/renderD128", "/dev/dri/renderD129",
		"/sys/devices/virtual/kfd/kfd/topology/system_properties", "/sys/devices/pci0000:00/0000:03:00.0/vendor",
		"/sys/bus/pci/drivers/amdgpu/0000:03:00.0 -> /sys/devices/pci0000:00/0000:03:00.0", "/sys/bus/pci/drivers/i915/bind",
		"/sys/class/drm/renderD128/device/driver -> /sys/bus/pci/drivers/i915",
		"/sys/class/drm/renderD129/device/driver -> /sys/bus/pci/drivers/amdgpu",
		"/opt/rocm-7.0/lib/libamdhip64.so", "/opt/rocm -> /opt/rocm-7.0")
}

func TestWhatEachKindOfGPUNeeds(t *testing.T) {
	wsl := madeUpMachine(t, "/dev/dxg", "/usr/lib/wsl/lib/libdxcore.so", "/usr/lib/wsl/drivers/nv/libcuda.so.1.1")
	for _, c := range []struct {
		host  gpu.Host
		image bool
		want  string
	}{
		{nvidiaMachine(t), false, "/dev/nvidia-caps/nvidia-cap12 /dev/nvidia-uvm /dev/nvidia0 /dev/nvidia1 /dev/nvidiactl /sys/module/nvidia"},
		{amdMachine(t), true, "/dev/dri/renderD129 /dev/kfd /sys/bus/pci/drivers/amdgpu /sys/class/drm " +
			"/sys/devices/pci0000:00/0000:03:00.0 /sys/devices/virtual/kfd"},
		{wsl, false, "/dev/dxg"},
		{wsl, true, "/dev/dxg /usr/lib/libdxcore.so /usr/lib/wsl/drivers /usr/lib/wsl/lib"},
	} {
		targets := convert(boxtest.Must(c.host.Needs(c.image)).Mounts, func(m plan.Mount) string { return m.Target })
		slices.Sort(targets)
		boxtest.WantText(t, strings.Join(targets, " "), c.want)
	}
	l := launcherFor(t, Policy{Engine: EngineBuiltin})
	wantRefusal(t, l.allowGPU(t.Context(), madeUpMachine(t, "/dev/dri/renderD128")), "no GPU")
	wantRefusal(t, l.allowGPU(t.Context(), madeUpMachine(t, "/dev/nvidia0", "/dev/nvidiactl")), "nvidia-modprobe")
}

func TestAnAMDCardInABox(t *testing.T) {
	t.Setenv("ROCR_VISIBLE_DEVICES", "1")
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l, host := launcherFor(t, Policy{Engine: engine}), amdMachine(t)
		checkIn(t, l, `assert not os.path.exists("/dev/kfd") and "ROCR_VISIBLE_DEVICES" not in os.environ`)
		inRunningAndLaterBoxes(t, l, func() error { return l.allowGPU(t.Context(), host) }, `
for device in "/dev/kfd", "/dev/dri/renderD129":
    assert os.read(os.open(device, os.O_RDWR), 2) == b"\0\0"
assert os.listdir("/dev/dri") == ["renderD129"]
for path in "/sys/devices/virtual/kfd/kfd/topology/system_properties", "/sys/devices/pci0000:00/0000:03:00.0/vendor", "/opt/rocm/lib/libamdhip64.so":
    open(path).read(), fails(open, path, "a")
open("/sys/devices/system/cpu/online"), open("/sys/fs/cgroup/memory.max"), os.openpty()`)
		boxtest.WantText(t, outputOf(t, l, shellCommand("echo $ROCR_VISIBLE_DEVICES")), "1")
		setup := shellCommand("test ! -e /dev/kfd")
		setup.Setup = true
		outputOf(t, l, setup)
	})
}

// nameAThread is what CUDA does as it starts, and fails without.
const nameAThread = `open(f"/proc/self/task/{os.getpid()}/comm", "w").write("cuda")`

func TestAnNVIDIACardInABox(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine Engine) {
		l, host := launcherFor(t, Policy{Engine: engine}), nvidiaMachine(t)
		allow := func() error { return l.allowGPU(t.Context(), host) }
		if engine == EngineBuiltin && hostfs.OwnsProc() {
			wantRefusal(t, allow(), "--engine kern")
			return
		}
		inRunningAndLaterBoxes(t, l, allow, `os.open("/dev/nvidia-uvm", os.O_RDWR), open("/sys/module/nvidia/initstate")`+"\n"+nameAThread)
	})
}

func TestAnImageGetsTheDriversLibraries(t *testing.T) {
	testenv.Slow(t)
	l, host := kernLauncher(t, Policy{Image: testenv.PythonImage(t)}), nvidiaMachine(t)
	inRunningAndLaterBoxes(t, l, func() error { return l.allowGPU(t.Context(), host) }, `
assert open("/usr/lib/libcuda.so.1").read() == "/usr/lib64/libcuda.so.580.1"
open("/usr/bin/nvidia-smi"), os.open("/dev/nvidia0", os.O_RDWR)`)
}
