openapi: 3.1.0
info:
  title: kern-kernel serve
  version: "1"
  description: |
    Sandboxed kernels over HTTP and WebSocket. The routes tagged `jupyter` are those of Jupyter Server.
    Bodies are read as JSON whatever their Content-Type. A request whose Host or Origin is not allowed,
    or whose token is missing or wrong, gets 403. What is another user's gets 404. A 429 or a 503 has Retry-After.
    Through kern-router, the header Kern-Missing-Workers names the workers that a listing or a quota lacks.
  license: { name: Apache-2.0, identifier: Apache-2.0 }
servers:
  - url: http://127.0.0.1:8888
security:
  - header: []
  - bearer: []
  - query: []

paths:
  /api/run:
    post:
      operationId: run
      tags: [cells]
      summary: Run a cell in a fresh box, with a workspace of its own unless the server has --workspace
      parameters: [$ref: "#/components/parameters/stream"]
      requestBody: { $ref: "#/components/requestBodies/Cell" }
      responses:
        "200": { $ref: "#/components/responses/Result" }
        default: { $ref: "#/components/responses/Problem" }
  /api/kernels/{id}/execute:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: execute
      tags: [cells]
      summary: Run a cell on a kernel, or take or return to a checkpoint
      description: The cell waits its turn, and the kernel's WebSocket clients see it. Closing the connection interrupts it.
      parameters: [$ref: "#/components/parameters/stream"]
      requestBody: { $ref: "#/components/requestBodies/Cell" }
      responses:
        "200": { $ref: "#/components/responses/Result" }
        default: { $ref: "#/components/responses/Problem" }

  /api/kernels/{id}/files:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      operationId: listFiles
      tags: [files]
      summary: List the workspace's files at any depth, without .deps and .git
      responses:
        "200": { $ref: "#/components/responses/Files" }
        default: { $ref: "#/components/responses/Problem" }
  /api/kernels/{id}/files/{path}:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/path"
    get:
      operationId: getFile
      tags: [files]
      summary: Download a file, or list a folder
      responses:
        "200": { $ref: "#/components/responses/File" }
        "206": { description: The part that a Range header asked for. }
        default: { $ref: "#/components/responses/Problem" }
    put:
      operationId: putFile
      tags: [files]
      summary: Create or replace a file, whole or not at all, and the folders above it
      requestBody: { $ref: "#/components/requestBodies/File" }
      responses:
        "204": { description: Written. }
        default: { $ref: "#/components/responses/Problem" }
    delete:
      operationId: deleteFile
      tags: [files]
      summary: Delete a file, a link or an empty folder
      responses:
        "204": { description: Deleted. }
        default: { $ref: "#/components/responses/Problem" }
  /api/files:
    get:
      operationId: listSharedFiles
      tags: [files]
      summary: List the files that the caller's kernels share, with no kernel
      description: These routes answer 404 unless /api/status has `keeps_files`, which it never has behind a router.
      responses:
        "200": { $ref: "#/components/responses/Files" }
        default: { $ref: "#/components/responses/Problem" }
  /api/files/{path}:
    parameters:
      - $ref: "#/components/parameters/path"
    get:
      operationId: getSharedFile
      tags: [files]
      summary: Download a file, or list a folder
      responses:
        "200": { $ref: "#/components/responses/File" }
        "206": { description: The part that a Range header asked for. }
        default: { $ref: "#/components/responses/Problem" }
    put:
      operationId: putSharedFile
      tags: [files]
      summary: Create or replace a file, whole or not at all, and the folders above it
      requestBody: { $ref: "#/components/requestBodies/File" }
      responses:
        "204": { description: Written. }
        default: { $ref: "#/components/responses/Problem" }
    delete:
      operationId: deleteSharedFile
      tags: [files]
      summary: Delete a file, a link or an empty folder
      responses:
        "204": { description: Deleted. }
        default: { $ref: "#/components/responses/Problem" }

  /api/sandboxes:
    get:
      operationId: listSandboxes
      tags: [sandboxes]
      summary: List the caller's sandboxes, sorted by name
      parameters:
        - { name: label, in: query, schema: { type: array, items: { type: string } }, description: "Only those with this label: NAME or NAME=VALUE." }
        - { name: search, in: query, schema: { type: string }, description: "Only those with this text, in any case, in the name or in a label." }
        - { name: limit, in: query, schema: { type: integer, minimum: 0 }, description: "At most this many." }
      responses:
        "200":
          description: The sandboxes.
          content:
            application/json:
              schema:
                type: object
                required: [sandboxes, total]
                properties:
                  sandboxes: { type: array, items: { $ref: "#/components/schemas/SandboxSummary" } }
                  total: { type: integer, description: "How many there are, with those beyond the limit." }
                  missing: { type: array, items: { type: string }, description: "From kern-router: the workers that did not answer, if any." }
        default: { $ref: "#/components/responses/Problem" }
  /api/sandboxes/{sandbox}:
    parameters: [$ref: "#/components/parameters/sandbox"]
    put:
      operationId: putSandbox
      tags: [sandboxes]
      summary: Create a sandbox, or return the one that has this name
      description: It starts no box. If the sandbox exists and a setting that is given differs, the answer is 409 and nothing changes.
      requestBody: { $ref: "#/components/requestBodies/Settings" }
      responses:
        "200": { $ref: "#/components/responses/Sandbox" }
        "201": { $ref: "#/components/responses/Sandbox" }
        default: { $ref: "#/components/responses/Problem" }
    get:
      operationId: getSandbox
      tags: [sandboxes]
      summary: Get a sandbox's state, settings and usage
      responses:
        "200": { $ref: "#/components/responses/Sandbox" }
        default: { $ref: "#/components/responses/Problem" }
    patch:
      operationId: changeSandbox
      tags: [sandboxes]
      summary: Replace the settings that are given
      description: A change to any but `labels` and `idle_s` stops the sandbox.
      requestBody: { $ref: "#/components/requestBodies/Settings" }
      responses:
        "200": { $ref: "#/components/responses/Sandbox" }
        default: { $ref: "#/components/responses/Problem" }
    delete:
      operationId: deleteSandbox
      tags: [sandboxes]
      summary: Delete a sandbox and its files
      responses:
        "204": { description: Deleted. }
        default: { $ref: "#/components/responses/Problem" }
  /api/sandboxes/{sandbox}/execute:
    parameters: [$ref: "#/components/parameters/sandbox"]
    post:
      operationId: executeInSandbox
      tags: [sandboxes]
      summary: Run a cell, and start the sandbox if it is stopped
      description: An ephemeral cell does not wait for the kernel, and needs none. Closing the connection interrupts the cell.
      parameters: [$ref: "#/components/parameters/stream"]
      requestBody: { $ref: "#/components/requestBodies/Cell" }
      responses:
        "200": { $ref: "#/components/responses/Result" }
        default: { $ref: "#/components/responses/Problem" }
  /api/sandboxes/{sandbox}/commands:
    parameters: [$ref: "#/components/parameters/sandbox"]
    get:
      operationId: listCommands
      tags: [sandboxes]
      summary: List the background commands that run, and the latest that have ended
      responses:
        "200":
          description: The commands, oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [commands]
                properties: { commands: { type: array, items: { $ref: "#/components/schemas/JobSummary" } } }
        default: { $ref: "#/components/responses/Problem" }
    post:
      operationId: startCommand
      tags: [sandboxes]
      summary: Run a command in the kernel's own box, beside any running cell
      description: Closing the connection kills the command, unless it is in the background.
      parameters: [$ref: "#/components/parameters/stream"]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Command" } } }
      responses:
        "200":
          description: The result; or, at once, the background command.
          content:
            application/json: { schema: { anyOf: [$ref: "#/components/schemas/Result", $ref: "#/components/schemas/Job"] } }
            application/x-ndjson: { schema: { $ref: "#/components/schemas/Event" } }
        default: { $ref: "#/components/responses/Problem" }
  /api/sandboxes/{sandbox}/commands/{command}:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - { name: command, in: path, required: true, schema: { type: string }, description: A background command's id. }
    get:
      operationId: getCommand
      tags: [sandboxes]
      summary: Get a background command's state and output
      description: A stream has the output that is kept, then the rest as it comes, and then `done` with these fields.
      parameters: [$ref: "#/components/parameters/stream"]
      responses:
        "200":
          description: The command.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Job" } }
            application/x-ndjson: { schema: { $ref: "#/components/schemas/Event" } }
        default: { $ref: "#/components/responses/Problem" }
    delete:
      operationId: killCommand
      tags: [sandboxes]
      summary: Kill a background command, and all that it started
      responses:
        "204": { description: Its processes are gone. Its output can still be read. }
        default: { $ref: "#/components/responses/Problem" }
  /api/sandboxes/{sandbox}/ports:
    parameters: [$ref: "#/components/parameters/sandbox"]
    post:
      operationId: exposePort
      tags: [sandboxes]
      summary: Get the secret URL of a port in the box
      description: >-
        The URL is /ports/LABEL/ on this server. It passes on every method and path, and WebSockets, and needs no token.
        It stays the same until the sandbox is deleted, and answers 502 while nothing listens.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [port]
              properties: { port: { type: integer, minimum: 1, maximum: 65535 } }
      responses:
        "200":
          description: The port's addresses.
          content:
            application/json:
              schema:
                type: object
                required: [port, url]
                properties:
                  port: { type: integer }
                  url: { type: string, description: For any client. It ends with a slash. }
                  browser_url: { type: string, description: "The port's own origin, to which `url` sends a browser." }
                  warning: { type: string, description: Why there is no browser_url. }
        default: { $ref: "#/components/responses/Problem" }
  /api/sandboxes/{sandbox}/interrupt:
    parameters: [$ref: "#/components/parameters/sandbox"]
    post:
      operationId: interruptSandbox
      tags: [sandboxes]
      summary: Interrupt the kernel's running cell, if there is one
      responses:
        "204": { description: The interrupt was sent. }
        default: { $ref: "#/components/responses/Problem" }
  /api/sandboxes/{sandbox}/restart:
    parameters: [$ref: "#/components/parameters/sandbox"]
    post:
      operationId: restartSandbox
      tags: [sandboxes]
      summary: Give the sandbox a new interpreter
      responses:
        "200": { $ref: "#/components/responses/Sandbox" }
        default: { $ref: "#/components/responses/Problem" }
  /api/sandboxes/{sandbox}/stop:
    parameters: [$ref: "#/components/parameters/sandbox"]
    post:
      operationId: stopSandbox
      tags: [sandboxes]
      summary: End the sandbox's boxes, and keep its settings and files
      responses:
        "200": { $ref: "#/components/responses/Sandbox" }
        default: { $ref: "#/components/responses/Problem" }
  /api/sandboxes/{sandbox}/fork:
    parameters: [$ref: "#/components/parameters/sandbox"]
    post:
      operationId: forkSandbox
      tags: [sandboxes]
      summary: Make running copies of a Python sandbox, with its variables, files, settings and labels
      description: >-
        It waits for the cells ahead of it, and makes all of the copies or none. A stopped sandbox has no
        variables, so its copies get only its files.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                count: { type: integer, minimum: 1, maximum: 256, description: "By default 1, or the number of names.", examples: [2] }
                names: { type: array, minItems: 1, maxItems: 256, items: { type: string }, description: Unused names. By default the server chooses. }
      responses:
        "201":
          description: The new sandboxes.
          content:
            application/json:
              schema:
                type: object
                required: [sandboxes, warnings]
                properties:
                  sandboxes: { type: array, items: { $ref: "#/components/schemas/SandboxSummary" } }
                  warnings: { type: array, items: { type: string }, description: "What the copies lack, such as threads and connections." }
        default: { $ref: "#/components/responses/Problem" }
  /api/sandboxes/{sandbox}/channels:
    parameters: [$ref: "#/components/parameters/sandbox"]
    get:
      operationId: connectToSandbox
      tags: [sandboxes]
      summary: Open a WebSocket that carries Jupyter's messages, as on a kernel
      parameters: [$ref: "#/components/parameters/session", $ref: "#/components/parameters/resume"]
      responses:
        "101": { description: The WebSocket is open. }
        default: { $ref: "#/components/responses/Problem" }
  /api/sandboxes/{sandbox}/link:
    parameters: [$ref: "#/components/parameters/sandbox"]
    get:
      operationId: linkToSandbox
      tags: [sandboxes]
      summary: Open the WebSocket that the libraries use
      description: Its first message can create the sandbox. docs/link-protocol.md has the messages.
      responses:
        "101": { description: The WebSocket is open. }
        default: { $ref: "#/components/responses/Problem" }
  /api/sandboxes/{sandbox}/files:
    parameters: [$ref: "#/components/parameters/sandbox"]
    get:
      operationId: listSandboxFiles
      tags: [sandboxes]
      summary: List the sandbox's files at any depth, without .deps and .git
      responses:
        "200": { $ref: "#/components/responses/Files" }
        default: { $ref: "#/components/responses/Problem" }
  /api/sandboxes/{sandbox}/files/{path}:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - $ref: "#/components/parameters/path"
    get:
      operationId: getSandboxFile
      tags: [sandboxes]
      summary: Download a file, or list a folder
      responses:
        "200": { $ref: "#/components/responses/File" }
        "206": { description: The part that a Range header asked for. }
        default: { $ref: "#/components/responses/Problem" }
    put:
      operationId: putSandboxFile
      tags: [sandboxes]
      summary: Create or replace a file, whole or not at all, and the folders above it
      requestBody: { $ref: "#/components/requestBodies/File" }
      responses:
        "204": { description: Written. }
        default: { $ref: "#/components/responses/Problem" }
    delete:
      operationId: deleteSandboxFile
      tags: [sandboxes]
      summary: Delete a file, a link or an empty folder
      responses:
        "204": { description: Deleted. }
        default: { $ref: "#/components/responses/Problem" }
  /api/sandboxes/{sandbox}/snapshot:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - { name: portable, in: query, schema: { type: boolean }, description: "Carry no .git and no links, as `kern-kernel snapshot` and `restore` do." }
    get:
      operationId: getSnapshot
      tags: [sandboxes]
      summary: Download the files as a .tar.gz
      description: Special files are left out. The trailer Kern-Left-Out counts them.
      responses:
        "200": { description: The archive., content: { application/gzip: {} } }
        default: { $ref: "#/components/responses/Problem" }
    put:
      operationId: putSnapshot
      tags: [sandboxes]
      summary: Unpack a .tar.gz over the files, whole or not at all
      requestBody: { $ref: "#/components/requestBodies/File" }
      responses:
        "200":
          description: Unpacked.
          content: { application/json: { schema: { type: object, properties: { left_out: { type: array, items: { type: string } } } } } }
        default: { $ref: "#/components/responses/Problem" }

  /api/status:
    get:
      operationId: status
      tags: [jupyter]
      summary: Count the caller's kernels and connections
      responses:
        "200":
          description: The counts, and when the server started and a kernel was last used.
          content:
            application/json:
              schema:
                type: object
                required: [started, last_activity, kernels, connections]
                properties:
                  keeps_files: { type: boolean, description: "A kernel's files outlast it, and are at /api/files." }
                  keeps_sandboxes: { type: boolean, description: Sandboxes outlast the server. }
        default: { $ref: "#/components/responses/Problem" }
  /api/kernelspecs:
    get:
      operationId: listKernelspecs
      tags: [jupyter]
      summary: List the kinds of kernel
      responses:
        "200":
          description: The kernelspecs by name, and the default's name.
          content:
            application/json:
              schema:
                type: object
                required: [default, kernelspecs]
                properties:
                  default: { type: string }
                  kernelspecs: { type: object, additionalProperties: { $ref: "#/components/schemas/Kernelspec" } }
        default: { $ref: "#/components/responses/Problem" }
  /api/kernelspecs/{name}:
    parameters: [$ref: "#/components/parameters/name"]
    get:
      operationId: getKernelspec
      tags: [jupyter]
      summary: Get one kind of kernel
      responses:
        "200":
          description: The kernelspec.
          content: { application/json: { schema: { $ref: "#/components/schemas/Kernelspec" } } }
        default: { $ref: "#/components/responses/Problem" }
  /kernelspecs/{name}/{file}:
    parameters:
      - $ref: "#/components/parameters/name"
      - { name: file, in: path, required: true, schema: { type: string } }
    get:
      operationId: getLogo
      tags: [jupyter]
      summary: Get a logo
      responses:
        "200": { description: The image., content: { image/png: {}, image/svg+xml: {} } }
        default: { $ref: "#/components/responses/Problem" }

  /api/kernels:
    get:
      operationId: listKernels
      tags: [jupyter]
      summary: List the kernels, oldest first
      parameters:
        - { name: status, in: query, schema: { type: boolean }, description: Add each kernel's status. }
      responses:
        "200":
          description: The kernels.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Kernel" } } } }
        default: { $ref: "#/components/responses/Problem" }
    post:
      operationId: startKernel
      tags: [jupyter]
      summary: Start a kernel
      description: Only the name is used. A sandbox's setting gets 400; `env` and any other field get a warning. At --max-kernels the answer is 429.
      requestBody:
        content: { application/json: { schema: { type: object, properties: { name: { type: string, examples: [kern-python] } } } } }
      responses:
        "201": { $ref: "#/components/responses/Kernel" }
        default: { $ref: "#/components/responses/Problem" }
  /api/kernels/{id}:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      operationId: getKernel
      tags: [jupyter]
      summary: Get a kernel, with its status
      responses:
        "200": { $ref: "#/components/responses/Kernel" }
        default: { $ref: "#/components/responses/Problem" }
    delete:
      operationId: stopKernel
      tags: [jupyter]
      summary: Stop a kernel, and remove its workspace if that is a temporary one
      responses:
        "204": { description: The kernel and its box are gone. }
        default: { $ref: "#/components/responses/Problem" }
  /api/kernels/{id}/interrupt:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: interruptKernel
      tags: [jupyter]
      summary: Interrupt the running cell, if there is one
      responses:
        "204": { description: The interrupt was sent. }
        default: { $ref: "#/components/responses/Problem" }
  /api/kernels/{id}/restart:
    parameters: [$ref: "#/components/parameters/id"]
    post:
      operationId: restartKernel
      tags: [jupyter]
      summary: Replace the interpreter; the id, the files and the WebSockets stay
      responses:
        "200": { $ref: "#/components/responses/Kernel" }
        default: { $ref: "#/components/responses/Problem" }
  /api/kernels/{id}/channels:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      operationId: connect
      tags: [jupyter]
      summary: Open a WebSocket that carries Jupyter's messages
      description: The subprotocol `v1.kernel.websocket.jupyter.org` is taken if offered; otherwise frames are Jupyter's legacy JSON.
      parameters: [$ref: "#/components/parameters/session", $ref: "#/components/parameters/resume"]
      responses:
        "101": { description: The WebSocket is open. }
        default: { $ref: "#/components/responses/Problem" }

  /api/sessions:
    get:
      operationId: listSessions
      tags: [jupyter]
      summary: List the sessions
      responses:
        "200":
          description: The sessions.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Session" } } } }
        default: { $ref: "#/components/responses/Problem" }
    post:
      operationId: createSession
      tags: [jupyter]
      summary: Tie a path to a kernel; a path that has a session gets that one
      requestBody: { $ref: "#/components/requestBodies/Session" }
      responses:
        "201": { $ref: "#/components/responses/Session" }
        default: { $ref: "#/components/responses/Problem" }
  /api/sessions/{id}:
    parameters: [$ref: "#/components/parameters/id"]
    get:
      operationId: getSession
      tags: [jupyter]
      summary: Get a session
      responses:
        "200": { $ref: "#/components/responses/Session" }
        default: { $ref: "#/components/responses/Problem" }
    patch:
      operationId: changeSession
      tags: [jupyter]
      summary: Rename a session, or give it another kernel
      requestBody: { $ref: "#/components/requestBodies/Session" }
      responses:
        "200": { $ref: "#/components/responses/Session" }
        default: { $ref: "#/components/responses/Problem" }
    delete:
      operationId: deleteSession
      tags: [jupyter]
      summary: Delete a session, and stop its kernel unless another session has it
      responses:
        "204": { description: Deleted. }
        default: { $ref: "#/components/responses/Problem" }

  /healthz:
    get:
      operationId: health
      tags: [server]
      summary: Say whether the server takes requests
      security: []
      responses:
        "200":
          description: It does.
          content: { application/json: { schema: { type: object, properties: { status: { const: ok } } } } }
        default: { $ref: "#/components/responses/Problem" }
  /readyz:
    get:
      operationId: ready
      tags: [server]
      summary: Say whether a box can start
      description: A 503 has the reason shutting_down, no_box (a trial box failed) or memory_full.
      security: []
      parameters:
        - name: full
          in: query
          description: With ok, a server whose memory is nearly full counts as ready. It still serves the boxes that it has.
          schema: { const: ok }
      responses:
        "200":
          description: It can.
          content: { application/json: { schema: { type: object, properties: { status: { const: ok } } } } }
        default: { $ref: "#/components/responses/Problem" }
  /metrics:
    get:
      operationId: metrics
      tags: [server]
      summary: Get Prometheus metrics
      responses:
        "200": { description: The text format., content: { text/plain: {} } }
        default: { $ref: "#/components/responses/Problem" }
  /api/openapi.yaml:
    get:
      operationId: describe
      tags: [server]
      summary: Get this document
      responses:
        "200": { description: The document., content: { application/yaml: {} } }
        default: { $ref: "#/components/responses/Problem" }
  /mcp/{sandbox}:
    parameters: [$ref: "#/components/parameters/sandbox"]
    post:
      operationId: sendMCPMessage
      tags: [sandboxes]
      summary: Send a message of the Model Context Protocol, over streamable HTTP
      description: Creates the sandbox if need be. Accept must list both application/json and text/event-stream.
      requestBody: { required: true, content: { application/json: { schema: { type: object } } } }
      responses:
        "200": { description: The answer, after any progress., content: { text/event-stream: {} } }
        "202": { description: A notification was taken. }
        "4XX": { description: A refusal by the server or by the protocol., content: { application/json: {}, text/plain: {} } }
        default: { $ref: "#/components/responses/Problem" }
  /api/cluster/{call}:
    post:
      operationId: clusterCall
      tags: [server]
      summary: Answer kern-router, which finds, reserves and moves sandboxes with these calls
      description: It needs the token of `--token`, and a router does not pass it on. The calls are not for other clients.
      parameters:
        - { name: call, in: path, required: true, schema: { type: string } }
      responses:
        "200": { description: The call's answer. }
        default: { $ref: "#/components/responses/Problem" }
  /api/markdown:
    post:
      operationId: renderMarkdown
      tags: [page]
      summary: Render Markdown for the page
      requestBody: { content: { text/plain: {} } }
      responses:
        "200": { description: HTML that is not sanitised. The page does that., content: { text/plain: {} } }
        default: { $ref: "#/components/responses/Problem" }
  /ui/{file}:
    parameters:
      - { name: file, in: path, required: true, schema: { type: string }, description: Empty for the page itself. }
    get:
      operationId: page
      tags: [page]
      summary: Get the page, or one of its static files
      security: []
      responses:
        "200": { description: The file. }
        default: { $ref: "#/components/responses/Problem" }

components:
  securitySchemes:
    header: { type: apiKey, in: header, name: Authorization, description: "`token TOKEN`" }
    bearer: { type: http, scheme: bearer }
    query: { type: apiKey, in: query, name: token, description: "For a browser's WebSocket, which can set no header." }

  parameters:
    resume:
      name: resume_from
      in: query
      schema: { type: string }
      description: >-
        The msg_id of the last message that this session has, or empty at first. The server then keeps the latest 4 MiB that
        it has sent, and starts again with that message. If it starts with another, those in between are lost.
    id: { name: id, in: path, required: true, schema: { type: string, format: uuid } }
    name: { name: name, in: path, required: true, schema: { type: string } }
    sandbox: { name: sandbox, in: path, required: true, schema: { type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$" } }
    path: { name: path, in: path, required: true, schema: { type: string }, description: Relative to the workspace; it may hold slashes. }
    session: { name: session_id, in: query, schema: { type: string, maxLength: 256 }, description: Connecting again with the same id replays what was missed. }
    stream: { name: stream, in: query, schema: { type: boolean }, description: "Answer with NDJSON, as `Accept: application/x-ndjson` does." }

  requestBodies:
    File:
      content: { application/octet-stream: { schema: { type: string, format: binary } } }
    Settings:
      content: { application/json: { schema: { $ref: "#/components/schemas/Settings" } } }
    Cell:
      required: true
      content: { application/json: { schema: { $ref: "#/components/schemas/Cell" } } }
    Session:
      required: true
      content:
        application/json:
          schema:
            type: object
            properties:
              path: { type: string, description: Required for a new session. It is a label and names no file. }
              name: { type: string }
              type: { type: string }
              kernel: { type: object, properties: { id: { type: string }, name: { type: string } } }

  responses:
    Files:
      description: The files, sorted by path.
      content: { application/json: { schema: { $ref: "#/components/schemas/Files" } } }
    File:
      description: The file as an attachment, or the files under the folder.
      content:
        application/octet-stream: {}
        application/json: { schema: { $ref: "#/components/schemas/Files" } }
    Sandbox:
      description: The sandbox.
      content: { application/json: { schema: { $ref: "#/components/schemas/Sandbox" } } }
    Result:
      description: The cell ran. It may still have failed; see `success`.
      content:
        application/json: { schema: { $ref: "#/components/schemas/Result" } }
        application/x-ndjson: { schema: { $ref: "#/components/schemas/Event" } }
    Kernel:
      description: The kernel.
      content: { application/json: { schema: { $ref: "#/components/schemas/Kernel" } } }
    Session:
      description: The session.
      content: { application/json: { schema: { $ref: "#/components/schemas/Session" } } }
    Problem:
      description: The request was refused, or failed.
      content: { application/json: { schema: { $ref: "#/components/schemas/Problem" } } }

  schemas:
    Settings:
      description: What is left out, or null, follows the server. None may be wider than the server's.
      type: object
      additionalProperties: false
      properties:
        language: { enum: [python, node, bash] }
        shell: { enum: [auto, ipython, plain] }
        env: { type: object, additionalProperties: { type: string }, description: Variables for cells and commands. }
        labels: { type: object, maxProperties: 32, additionalProperties: { type: string, maxLength: 256 } }
        memory: { type: [integer, string], description: "Bytes, or a size such as 512m.", examples: [256m] }
        disk: { type: [integer, string], description: "Bytes, or a size such as 1g.", examples: [1g] }
        timeout_s: { type: number, minimum: 0, description: "Each cell's deadline, and the most that one may ask for." }
        idle_s: { type: number, minimum: 0, description: The sandbox is stopped after this long with no client and no work. }
        allow: { type: array, items: { type: string }, description: "All that it may reach of the server's grants and network, as --allow takes them." }
        preload: { type: array, maxItems: 256, items: { type: string }, description: "Modules to import before a box is handed out, besides those of --preload.", examples: [[json]] }
    SandboxSummary:
      type: object
      required: [name, state, labels]
      properties:
        name: { type: string }
        state: { enum: [stopped, starting, idle, busy, damaged] }
        labels: { type: object, additionalProperties: { type: string } }
        language: { type: string }
        created: { type: string, format: date-time }
        last_activity: { type: string, format: date-time }
        problem: { type: string, description: Why the state is damaged. }
        parent: { type: string, description: "The sandbox that it was forked from, which may be gone." }
    Sandbox:
      description: With the settings in force. Sizes are in bytes, and a limit of 0 is none.
      allOf: [$ref: "#/components/schemas/SandboxSummary"]
      required: [shell, env_names, memory, disk, timeout_s, idle_s, allow, network, usage, connections]
      properties:
        shell: { type: string }
        env_names: { type: array, items: { type: string }, description: No route gives the values. }
        memory: { type: integer }
        disk: { type: integer }
        timeout_s: { type: number }
        idle_s: { type: number }
        allow: { type: array, items: { type: string } }
        preload: { type: array, items: { type: string }, description: Those that it has besides the server's. }
        network: { type: string, description: "off, on, or only and a list of hosts." }
        usage:
          type: object
          required: [memory, peak_memory, processes, disk]
          additionalProperties: { type: integer }
        connections: { type: integer }
        status: { $ref: "#/components/schemas/Status" }
        warnings: { type: array, items: { type: string }, description: The settings that the server no longer allows in full. }
    Cell:
      type: object
      additionalProperties: false
      oneOf: [required: [code], required: [checkpoint], required: [rollback]]
      properties:
        id: { description: Any value. The result repeats it. }
        code: { type: string, examples: [6 * 7] }
        timeout_s: { type: number, minimum: 0, description: At most the server's --max-timeout. 0 means the default. }
        ephemeral: { type: boolean, description: Run in a fresh box over the kernel's workspace. }
        language: { enum: [python, node, bash], description: "In a sandbox, bash runs in the lasting shell. Any other that is not the kernel's runs ephemerally." }
        checkpoint: { type: string, description: Take a checkpoint of this name. }
        rollback: { type: string, description: Return to the checkpoint of this name. }
    Command:
      type: object
      additionalProperties: false
      oneOf: [required: [command], required: [argv]]
      properties:
        command: { type: string, minLength: 1, description: A line for bash., examples: [ls -l] }
        argv: { type: array, minItems: 1, items: { type: string }, description: A program and its arguments. }
        cwd: { type: string, description: It may be relative to /workspace. }
        env: { type: object, additionalProperties: { type: string } }
        stdin: { type: string }
        timeout_s: { type: number, minimum: 0, description: "As for a cell. In the background it has no cap, and 0 means none." }
        background: { type: boolean, description: Answer at once. The sandbox does not idle while it runs. }
    JobSummary:
      type: object
      required: [id, command, running, exit_code]
      properties:
        id: { type: string }
        command: { type: string }
        running: { type: boolean }
        exit_code: { type: [integer, "null"] }
        fault: { $ref: "#/components/schemas/Result/properties/fault" }
    Job:
      allOf: [$ref: "#/components/schemas/JobSummary"]
      required: [stdout, stderr, truncated, duration_ms, fault, state_lost]
      properties:
        stdout: { type: string, description: The last mebibyte. }
        stderr: { type: string }
        truncated: { type: boolean, description: The start of a stream was dropped. }
        duration_ms: { type: number }
        state_lost: { type: boolean }
    Result:
      type: object
      required: [stdout, stderr, exit_code, success, duration_ms, results, error, fault, files, truncated, state_lost]
      properties:
        id: { description: The request's. }
        stdout: { type: string }
        stderr: { type: string }
        exit_code: { type: integer }
        success: { type: boolean, description: Exit code 0 and no fault. }
        duration_ms: { type: number }
        results: { type: array, items: { type: object }, description: "MIME bundles, in order." }
        error:
          type: [object, "null"]
          properties:
            ename: { type: string }
            evalue: { type: string }
            traceback: { type: array, items: { type: string } }
        fault:
          type: [object, "null"]
          description: Set when the sandbox acted.
          properties:
            type: { enum: [timeout, startup_failed, oom, killed, escape_blocked, disk_full] }
            message: { type: string }
        files:
          type: array
          items:
            type: object
            properties:
              path: { type: string }
              size: { type: integer }
              change: { enum: [created, modified, deleted] }
        files_truncated: { type: boolean, description: "Present only if true: files may lack changes." }
        truncated: { type: boolean, description: Output over --max-output was dropped. }
        state_lost: { type: boolean, description: The kernel's variables are gone. }
        earlier_fault: { $ref: "#/components/schemas/Result/properties/fault", description: Present only if a fault between cells cost the variables. }
    Event:
      description: One line of a stream. The last is `done`, with a Result's fields, or `failed`, with a Problem's.
      type: object
      required: [event]
      properties:
        event: { enum: [stdout, stderr, result, display, update, clear, error, progress, reset, dropped, done, failed] }
        text: { type: string }
        data: { type: object }
        metadata: { type: object }
        display_id: { type: string }
        wait: { type: boolean }
        ename: { type: string }
        evalue: { type: string }
        traceback: { type: array, items: { type: string } }
    Files:
      type: array
      items:
        type: object
        required: [path, size, modified]
        properties:
          path: { type: string }
          size: { type: integer }
          modified: { type: string, format: date-time }
    Kernelspec:
      type: object
      required: [name, spec, resources]
      properties:
        name: { type: string }
        spec: { type: object, required: [argv, display_name, language] }
        resources: { type: object, additionalProperties: { type: string } }
    Kernel:
      type: object
      required: [id, name, last_activity, execution_state, connections]
      properties:
        id: { type: string, format: uuid }
        name: { type: string }
        last_activity: { type: string, format: date-time }
        execution_state: { enum: [starting, idle, busy, dead] }
        connections: { type: integer }
        status: { $ref: "#/components/schemas/Status" }
        warnings: { type: array, items: { type: string }, description: The fields of the request that were ignored. }
    Status:
      description: What `%kern status` prints. Sizes are in bytes.
      type: object
      required: [state, language, engine, limits, usage, checkpoints]
      properties:
        state: { enum: [starting, idle, busy, stopped] }
        language: { enum: [python, node, bash] }
        interpreter: { type: string }
        version: { type: string }
        shell: { type: string }
        shell_version: { type: string }
        engine: { enum: [kern, builtin] }
        engine_note: { type: string, description: "Why --engine auto has not taken kern, though it was found." }
        template_problem: { type: string, description: "Why the latest box had to start cold, if a template failed." }
        from_template: { type: boolean, description: "The interpreter was forked from a template, or descends from one that was." }
        image: { type: string }
        workspace: { type: string }
        network: { type: boolean }
        egress_allow: { type: array, items: { type: string } }
        grants: { type: array, items: { type: string }, description: "Those in force, as --allow takes them." }
        refused: { type: array, items: { type: string }, description: Those that cells have lacked. }
        untrusted: { type: boolean }
        ephemeral: { type: boolean }
        rollback: { type: boolean }
        timeout_s: { type: number }
        max_output: { type: integer }
        disk: { type: integer, description: "The workspace's limit, if it has one." }
        disk_used: { type: integer, description: Given only with a limit. }
        limits:
          type: object
          properties:
            memory: { type: integer }
            pids: { type: integer }
            cpus: { type: number }
            memory_by: { type: string, description: cgroup or watchdog }
            pids_by: { type: string, description: cgroup or watchdog }
            cpus_by: { type: string, description: Empty where the limit is not enforced. }
        usage:
          type: object
          properties:
            memory: { type: integer }
            peak_memory: { type: integer }
            processes: { type: integer }
        checkpoints: { type: array, items: { type: string } }
    Session:
      type: object
      required: [id, path, name, type, kernel]
      properties:
        id: { type: string, format: uuid }
        path: { type: string }
        name: { type: string }
        type: { type: string }
        kernel: { $ref: "#/components/schemas/Kernel" }
    Problem:
      type: object
      required: [message, reason]
      properties:
        message: { type: string, description: "For a person: the cause and the fix." }
        reason: { type: string, description: For a program., examples: [bad_token, max_kernels, no_kernel] }
        retryable: { type: boolean, description: "From kern-router: whether the request can safely be sent again as it is." }
