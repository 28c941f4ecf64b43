package cellrunner_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

func ExampleRunOnce() {
	result, err := cellrunner.RunOnce(context.Background(), cellrunner.Config{}, cellrunner.Cell{Code: "sum(range(10))"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Success, result.Results[0].Text("text/plain"))
	// Output: true 45
}

// Each run gets a fresh box, and they share the workspace.
func ExampleSandbox_Run() {
	ctx := context.Background()
	sandbox, err := cellrunner.Open(ctx, cellrunner.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer sandbox.Close()

	if err := sandbox.Workspace().WriteFile("words.txt", []byte("pear\napple\n")); err != nil {
		log.Panic(err)
	}
	for _, cell := range []cellrunner.Cell{
		{Code: "sort words.txt > sorted.txt", Language: cellrunner.Bash},
		{Code: "print(open('sorted.txt').read().split())"},
		{Code: "while True: pass", Timeout: 100 * time.Millisecond},
	} {
		cell.OnEvent = func(e cellrunner.Event) { fmt.Print(e.Text) }
		result, err := sandbox.Run(ctx, cell)
		if err != nil {
			log.Panic(err)
		}
		for _, file := range result.Files {
			fmt.Println(file.Change, file.Path)
		}
		if result.Fault != nil {
			fmt.Println("fault:", result.Fault.Type)
		}
	}
	// Output:
	// created sorted.txt
	// ['apple', 'pear']
	// fault: timeout
}

// With Rollback, a cell that crashes the interpreter costs nothing but its own work.
func ExampleKernel_Run() {
	ctx := context.Background()
	sandbox, err := cellrunner.Open(ctx, cellrunner.Config{Rollback: true})
	if err != nil {
		log.Fatal(err)
	}
	defer sandbox.Close()
	kernel, err := sandbox.NewKernel(cellrunner.KernelOptions{})
	if err != nil {
		log.Panic(err)
	}
	for _, code := range []string{"rows = [1, 2]", "rows.clear(); import os; os.abort()", "print(rows)"} {
		result, err := kernel.Run(ctx, cellrunner.Cell{Code: code})
		if err != nil {
			log.Panic(err)
		}
		fmt.Printf("exit %d, state lost %v, stdout %q\n", result.ExitCode, result.StateLost, result.Stdout)
	}
	// Output:
	// exit 0, state lost false, stdout ""
	// exit 134, state lost false, stdout ""
	// exit 0, state lost false, stdout "[1, 2]\n"
}
