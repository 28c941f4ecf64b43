package web

import (
	"context"
	"log/slog"
	"strings"
)

// minRedactedToken keeps a token that is a letter or a short word from garbling every answer.
const minRedactedToken = 8

func redact(text string, tokens ...string) string {
	for _, token := range tokens {
		text = strings.ReplaceAll(text, token, "TOKEN")
	}
	return text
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
