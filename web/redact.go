package web

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/grant"
)

// minRedactedToken keeps a token that is a letter or a short word from garbling every answer.
const minRedactedToken = 8

func redact(text string, tokens ...string) string {
	for _, token := range tokens {
		text = strings.ReplaceAll(text, token, "TOKEN")
	}
	return text
}

// variableValues returns the values of the variables that the server gives every box.
func variableValues(policy cellrunner.Config) (values []string) {
	for _, entry := range slices.Concat(policy.Env, policy.CellEnv) {
		_, value, _ := strings.Cut(entry, "=")
		values = append(values, value)
	}
	for _, text := range policy.Allow {
		if g, err := grant.Parse(text); err == nil && g.Kind == grant.Env {
			values = append(values, os.Getenv(g.Value))
		}
	}
	return values
}

// redactingHandler takes the tokens out of the attributes that may quote a client, whoever logs them.
type redactingHandler struct {
	slog.Handler
	tokens func() []string
}

func (h redactingHandler) Handle(ctx context.Context, record slog.Record) error {
	clean := slog.NewRecord(record.Time, record.Level, record.Message, record.PC)
	for attr := range record.Attrs {
		if attr.Key == "error" || attr.Key == "reason" || attr.Key == "type" {
			attr = slog.String(attr.Key, redact(attr.Value.String(), h.tokens()...))
		}
		clean.AddAttrs(attr)
	}
	return h.Handler.Handle(ctx, clean)
}

func (h redactingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return redactingHandler{h.Handler.WithAttrs(attrs), h.tokens}
}

func (h redactingHandler) WithGroup(name string) slog.Handler {
	return redactingHandler{h.Handler.WithGroup(name), h.tokens}
}
