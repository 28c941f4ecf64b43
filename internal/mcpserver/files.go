package mcpserver

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kern-kernel/kern-kernel/internal/digest"
)

// maxPage is the most text that read_file or list_files returns at once, in bytes.
const maxPage = 64_000

// The values of "encoding".
const (
	encodingText   = "text"
	encodingBase64 = "base64"
)

func (s *server) writeFile(_ context.Context, r *request) (_ *mcp.CallToolResult, err error) {
	data := []byte(r.Content)
	if r.Encoding == encodingBase64 {
		data, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(r.Content), ""), "="))
		if err != nil {
			return nil, fmt.Errorf(`write_file: "content" is not base64 (%w); nothing was written`, err)
		}
	}
	if err := s.target.WriteFile(r.Path, data); err != nil {
		return nil, err
	}
	return textResult(fmt.Sprintf("wrote %s (%d bytes)", r.Path, len(data))), nil
}

func (s *server) readFile(_ context.Context, r *request) (*mcp.CallToolResult, error) {
	file, err := s.target.Workspace().Open(r.Path)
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

	if r.Encoding == encodingBase64 {
		page = page[:min(len(page), base64.StdEncoding.DecodedLen(maxPage))] // so that the pages join with no padding between
		return textResult(base64.StdEncoding.EncodeToString(page) + moreAfter(offset, len(page), size)), nil
	}
	if mime := digest.ImageType(page); mime != "" && offset == 0 {
		if size > digest.MaxImage {
			return nil, fmt.Errorf("%s is an image of %d bytes, and the most that can be shown is %d; make a smaller copy with run_code", r.Path, size, digest.MaxImage)
		}
		data, err := io.ReadAll(io.LimitReader(file, digest.MaxImage))
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.ImageContent{MIMEType: mime, Data: data}}}, err
	}
	if bytes.IndexByte(page, 0) >= 0 {
		return nil, fmt.Errorf("%s (%d bytes) is not UTF-8 text or an image; open it with run_code, or read it with encoding=base64", r.Path, size)
	}
	text := digest.FirstBytes(string(page), maxPage)
	return textResult(strings.ToValidUTF8(text, "\ufffd") + moreAfter(offset, len(text), size)), nil
}

// moreAfter returns the line that leads to a file's next page, or "" after its last.
func moreAfter(offset int64, length int, size int64) string {
	end := offset + int64(length)
	if end >= size {
		return ""
	}
	return fmt.Sprintf("\n[bytes %d to %d of %d; for more, call read_file with offset=%d]", offset, end, size, end)
}

func (s *server) listFiles(context.Context, *request) (*mcp.CallToolResult, error) {
	files, err := s.target.Workspace().List("")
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
		fmt.Fprintf(&list, "%s (%dB)\n", digest.ShowPath(file.Path), file.Size)
	}
	return textResult(strings.TrimSuffix(list.String(), "\n")), nil
}
