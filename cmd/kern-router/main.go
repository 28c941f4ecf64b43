// Command kern-router is the front door of several kern-kernel servers. It is a program of its own, so
// that no box loads its libraries.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kern-kernel/kern-kernel/internal/router/fleet"
	"github.com/kern-kernel/kern-kernel/internal/router/kube"
	"github.com/kern-kernel/kern-kernel/internal/secretargs"
	"github.com/kern-kernel/kern-kernel/internal/signals"
	"github.com/kern-kernel/kern-kernel/internal/users"
)

// version is that of kern-kernel.
const version = "0.1.0"

type options struct {
	listen, tlsCert, tlsKey string
	token, tokens           string
	workers                 []string
	kubernetes              kube.Config
	drain                   time.Duration
	logFormat, logLevel     string

	// These follow from the flags.
	log       *slog.Logger
	users     *users.Table
	addresses map[string]*url.URL
}

func main() {
	o := &options{}
	root := o.command()
	root.SetArgs(secretargs.Hide(os.Args[1:]))
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "kern-router:", err)
		if o.users == nil { // the flags did not pass
			os.Exit(2)
		}
		os.Exit(1)
	}
}

func (o *options) command() *cobra.Command {
	root := &cobra.Command{
		Use:   "kern-router",
		Short: "Serve several kern-kernel servers as one",
		Long: `Serve several workers, each a kern-kernel serve, as one server with the same routes.

Give it the workers' --token or --tokens. It keeps no state, so run as many as you like, each with the same workers.
Each flag has a variable: --kubernetes-service is KERN_ROUTER_KUBERNETES_SERVICE.`,
		Example: `  KERN_KERNEL_TOKEN=$TOKEN kern-router --worker http://10.0.0.1:8888 --worker http://10.0.0.2:8888
  kern-router --listen 0.0.0.0:8888 --kubernetes-service kern-worker --tokens /etc/kern/tokens`,
		Version: version, Args: cobra.NoArgs, SilenceUsage: true, SilenceErrors: true,
		RunE: o.run(func(ctx context.Context, _ []string) error { return o.serve(ctx) }),
	}
	root.CompletionOptions.DisableDefaultCmd = true
	root.AddCommand(&cobra.Command{
		Use:   "retire WORKER",
		Short: "Move a worker's sandboxes to the others",
		Long: `Move a worker's sandboxes to the others, while all stay in use. Give the flags of the routers, with this worker among them.
Afterwards, take it out of the routers' flags, and then stop it. On Kubernetes, scale the StatefulSet down instead.`,
		Example: "  kern-router retire http://10.0.0.2:8888 --worker http://10.0.0.1:8888 --worker http://10.0.0.2:8888",
		Args:    cobra.ExactArgs(1), RunE: o.run(o.retire),
	}, &cobra.Command{
		Use:   "forget ID",
		Short: "Free the names of a worker whose state folder is lost",
		Long: `Free the names of a worker whose state folder is lost. Give the flags of the routers. The answer 503 has the id.
Never start a worker on that folder again: its names may be other sandboxes' by then.`,
		Args: cobra.ExactArgs(1), RunE: o.run(o.forget),
	})

	set := root.PersistentFlags()
	set.SortFlags, root.Flags().SortFlags = false, false
	set.StringVar(&o.listen, "listen", "127.0.0.1:8888", "the `HOST:PORT` to serve on; port 0 takes a free one")
	set.StringSliceVar(&o.workers, "worker", nil, "the `URL` of a worker on a plain machine; repeatable")
	set.StringVar(&o.kubernetes.Service, "kubernetes-service", "", "the `NAME` of the Service that selects the workers")
	set.StringVar(&o.kubernetes.StatefulSet, "kubernetes-statefulset", "", "the `NAME` of their StatefulSet (default: the Service's)")
	set.StringVar(&o.kubernetes.Namespace, "kubernetes-namespace", "", "the `NAME` of their namespace (default: the router's)")
	set.StringVar(&o.kubernetes.Kubeconfig, "kubeconfig", "", "a `FILE` that names the cluster, outside a pod")
	set.StringVar(&o.token, "token", "", "the workers' token `T`; prefer KERN_KERNEL_TOKEN")
	set.StringVar(&o.tokens, "tokens", "", "the workers' `FILE` of users; SIGHUP reads it again")
	set.StringVar(&o.tlsCert, "tls-cert", "", "serve HTTPS with the PEM certificate in this `FILE`")
	set.StringVar(&o.tlsKey, "tls-key", "", "the `FILE` of the certificate's PEM key")
	set.DurationVar(&o.drain, "drain", 30*time.Second, "at SIGTERM, let requests go on for this `TIME`")
	set.StringVar(&o.logFormat, "log-format", "text", "the `FORM` of the log on stderr: text or json")
	set.StringVar(&o.logLevel, "log-level", "info", "the `LEVEL` of the log: debug, info, warn or error")
	return root
}

// run checks the flags before it calls do.
func (o *options) run(do func(context.Context, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := cmp.Or(readVariables(cmd.Root().PersistentFlags()), o.complete()); err != nil {
			return err
		}
		policy, hangups := signals.Policy{FatalAfter: signals.AtOnce}, make(chan os.Signal, 1)
		if o.tokens != "" {
			policy.Hangups = hangups
		}
		go func() {
			for range hangups {
				if err := o.users.Reload(); err != nil {
					o.log.Error("a file could not be reloaded, so what was there before stays in force", "error", err)
				} else {
					o.log.Info("reloaded")
				}
			}
		}()
		return do(signals.Watch(cmd.Context(), policy), args)
	}
}

func readVariables(set *pflag.FlagSet) (err error) {
	set.VisitAll(func(flag *pflag.Flag) {
		name := strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		text := os.Getenv("KERN_ROUTER_" + name)
		if strings.HasPrefix(name, "TOKEN") {
			text = cmp.Or(text, os.Getenv("KERN_KERNEL_"+name))
		}
		if text != "" && !flag.Changed && flag.Value.Set(text) != nil {
			err = fmt.Errorf("KERN_ROUTER_%s cannot be used as --%s", name, flag.Name)
		}
	})
	return err
}

func (o *options) complete() (err error) {
	var level slog.Level
	switch {
	case (len(o.workers) == 0) == (o.kubernetes.Service == ""):
		return errors.New("give either --kubernetes-service NAME, or --worker URL for each worker")
	case o.token == "" && o.tokens == "":
		return errors.New("give the workers' token in KERN_KERNEL_TOKEN, or their --tokens FILE")
	case (o.tlsCert == "") != (o.tlsKey == ""):
		return errors.New("--tls-cert and --tls-key go together; give both or neither")
	case o.drain < 0:
		return errors.New("--drain must not be below zero")
	case level.UnmarshalText([]byte(o.logLevel)) != nil:
		return fmt.Errorf("--log-level %q is none of debug, info, warn and error", o.logLevel)
	case o.logFormat == "json":
		o.log = slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	case o.logFormat == "text":
		o.log = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	default:
		return fmt.Errorf("--log-format %q is neither text nor json", o.logFormat)
	}
	o.addresses = map[string]*url.URL{}
	for _, text := range o.workers {
		text = strings.TrimSuffix(text, "/")
		address, err := url.Parse(text)
		if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" || text != address.Scheme+"://"+address.Host {
			return errors.New("a --worker is not a URL like http://10.0.0.1:8888, with no path and no token") // which is not quoted
		}
		o.addresses[text] = address
	}
	o.users, err = users.Open(o.token, o.tokens)
	return err
}

// connect returns once the workers have been asked. The fleet lasts until ctx ends.
func (o *options) connect(ctx context.Context) (*fleet.Fleet, error) {
	config := fleet.Config{Token: o.users.RouterKey, Logger: o.log}
	if o.kubernetes.Service == "" {
		workers := fleet.New(ctx, config)
		workers.SetWorkers(o.addresses)
		workers.Prepare(ctx)
		return workers, nil
	}
	o.kubernetes.Logger = o.log
	cluster, err := kube.Open(o.kubernetes)
	if err != nil {
		return nil, err
	}
	config.Fate = cluster.Fate
	config.Records, err = cluster.WatchLeases(ctx)
	if err != nil {
		return nil, err
	}
	workers := fleet.New(ctx, config)
	if err := cluster.WatchWorkers(ctx, workers.SetWorkers); err != nil {
		return nil, err
	}
	workers.Prepare(ctx)
	return workers, nil
}

func (o *options) retire(ctx context.Context, args []string) error {
	workers, err := o.connect(ctx)
	if err != nil {
		return err
	}
	err = workers.Retire(ctx, strings.TrimSuffix(args[0], "/"), func(left int) { fmt.Println("Sandboxes left to move:", left) })
	if err == nil {
		fmt.Println("The worker is empty. Take it out of the routers' flags, and then stop it.")
	}
	return err
}

func (o *options) forget(ctx context.Context, args []string) error {
	workers, err := o.connect(ctx)
	if err == nil {
		err = workers.Forget(ctx, args[0])
	}
	if err == nil {
		fmt.Println("The worker's names are free.")
	}
	return err
}
