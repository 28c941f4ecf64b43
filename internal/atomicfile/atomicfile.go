// Package atomicfile replaces files in folders that no box can write. For a place that a cell could
// have tampered with, see outfile.
package atomicfile

import (
	"crypto/rand"
	"io/fs"
	"os"
)

// Write is os.WriteFile, except that a reader never sees half a file, and a program that is running
// from path is left alone. It does not sync.
func Write(path string, content []byte, mode fs.FileMode) error {
	temporary := path + "." + rand.Text()
	defer os.Remove(temporary)
	if err := os.WriteFile(temporary, content, mode); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}
