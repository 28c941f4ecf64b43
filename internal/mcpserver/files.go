package mcpserver

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// maxPage is the most text that read_file or list_files returns at once, in bytes.
const maxPage = 64_000

func (s *server) writeFile(_ context.Context, r *request) (*mcp.CallToolResult, error) {
	if err := s.sandbox.Workspace().WriteFile(r.Path, []byte(r.Content)); err != nil {
		return nil, err
	}
	return textResult(fmt.Sprintf("wrote %s (%d bytes)", r.Path, len(r.Content))), nil
}

func (s *server) readFile(_ context.Context, r *request) (*mcp.CallToolResult, error) {
	file, err := s.sandbox.Workspace().Open(r.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	size := info.Size()
	if r.Offset > float64(size) {
		return nil, fmt.Errorf("the offset is past the end of %s, which has %d bytes", r.Path, size)
	}
	offset := int64(r.Offset)
	page, err := io.ReadAll(io.NewSectionReader(file, offset, maxPage+utf8.UTFMax))
	if err != nil {
		return nil, err
	}

	if mime := imageType(page); mime != "" && offset == 0 {
		if size > maxImage {
			return nil, fmt.Errorf("%s is an image of %d bytes, and the most that can be shown is %d; make a smaller copy with run_code", r.Path, size, maxImage)
		}
		data, err := io.ReadAll(io.LimitReader(file, maxImage))
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.ImageContent{MIMEType: mime, Data: data}}}, err
	}
	if bytes.IndexByte(page, 0) >= 0 {
		return nil, fmt.Errorf("%s (%d bytes) is not UTF-8 text or an image; open it with run_code", r.Path, size)
	}
	text := firstBytes(string(page), maxPage)
	if end := offset + int64(len(text)); end < size {
		text += fmt.Sprintf("\n[bytes %d to %d of %d; for more, call read_file with offset=%d]", offset, end, size, end)
	}
	return textResult(strings.ToValidUTF8(text, "\ufffd")), nil
}

func (s *server) listFiles(context.Context, *request) (*mcp.CallToolResult, error) {
	files, err := s.sandbox.Workspace().List("")
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return textResult("(empty)"), nil
	}
	var list strings.Builder
	for i, file := range files {
		if list.Len() > maxPage {
			fmt.Fprintf(&list, "[%d more files; list them with run_code]", len(files)-i)
			break
		}
		fmt.Fprintf(&list, "%s (%dB)\n", showPath(file.Path), file.Size)
	}
	return textResult(strings.TrimSuffix(list.String(), "\n")), nil
}
