package doctor

import (
	"context"
	"fmt"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// forkChecks says whether kernels of the chosen language can be forked, and with which engine.
func forkChecks(ctx context.Context, cfg cellrunner.Config) []check {
	lang := language.Named(string(cfg.Language))
	if !lang.CanFork() {
		return nil
	}
	engine, err := tryFork(ctx, cfg, lang)
	if err != nil {
		return []check{{"fork", checkNote, "kernels cannot be forked", err.Error()}}
	}
	return []check{{"fork", checkOK, fmt.Sprintf("a fork ran a cell; forks and templates use the engine %s", engine), ""}}
}

func tryFork(ctx context.Context, cfg cellrunner.Config, lang *language.Language) (warmbox.Engine, error) {
	cfg.Workspace, cfg.Setup = "", "" // a fork would copy the one, and the other has been tried
	cfg.Ephemeral, cfg.Rollback, cfg.Prewarm = false, false, 0
	sandbox, err := cellrunner.Open(ctx, cfg)
	if err != nil {
		return "", err
	}
	defer sandbox.Close()
	kernel, err := sandbox.NewKernel(cellrunner.KernelOptions{})
	if err != nil {
		return "", err
	}
	forks, err := kernel.Fork(ctx, 1)
	if err != nil {
		return "", err
	}
	defer forks[0].Close()
	err = probe(ctx, forks[0], lang)
	return forks[0].Status().Engine, err
}
