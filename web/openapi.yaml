openapi: 3.1.0
info:
  title: kern-kernel serve
  version: "1"
  description: |
    Sandboxed kernels over HTTP and WebSocket. The routes tagged `jupyter` are those of Jupyter Server.
    Bodies are read as JSON whatever their Content-Type. A request whose Host or Origin is not allowed,
    or whose token is missing or wrong, gets 403.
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
        "200":
          description: The files, sorted by path.
          content: { application/json: { schema: { $ref: "#/components/schemas/Files" } } }
        default: { $ref: "#/components/responses/Problem" }
  /api/kernels/{id}/files/{path}:
    parameters:
      - $ref: "#/components/parameters/id"
      - { name: path, in: path, required: true, schema: { type: string }, description: Relative to the workspace; it may hold slashes. }
    get:
      operationId: getFile
      tags: [files]
      summary: Download a file, or list a folder
      responses:
        "200":
          description: The file as an attachment, or the files under the folder.
          content:
            application/octet-stream: {}
            application/json: { schema: { $ref: "#/components/schemas/Files" } }
        "206": { description: The part that a Range header asked for. }
        default: { $ref: "#/components/responses/Problem" }
    put:
      operationId: putFile
      tags: [files]
      summary: Create or replace a file, whole or not at all, and the folders above it
      requestBody: { content: { application/octet-stream: {} } }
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
      description: Only the name is read; `env` and `path` are ignored. At --max-kernels the answer is 429.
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
      parameters:
        - { name: session_id, in: query, schema: { type: string, maxLength: 256 }, description: Connecting again with the same id replays what was missed. }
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
    id: { name: id, in: path, required: true, schema: { type: string, format: uuid } }
    name: { name: name, in: path, required: true, schema: { type: string } }
    stream: { name: stream, in: query, schema: { type: boolean }, description: "Answer with NDJSON, as `Accept: application/x-ndjson` does." }

  requestBodies:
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
    Cell:
      type: object
      additionalProperties: false
      oneOf: [required: [code], required: [checkpoint], required: [rollback]]
      properties:
        id: { description: Any value. The result repeats it. }
        code: { type: string, examples: [6 * 7] }
        timeout_s: { type: number, minimum: 0, description: At most the server's --max-timeout. 0 means the default. }
        ephemeral: { type: boolean, description: Run in a fresh box over the kernel's workspace. }
        language: { enum: [python, node, bash], description: Another language than the kernel's runs ephemerally. }
        checkpoint: { type: string, description: Take a checkpoint of this name. }
        rollback: { type: string, description: Return to the checkpoint of this name. }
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
    Status:
      description: What `%kern status` prints. Sizes are in bytes.
      type: object
      required: [state, language, engine, limits, usage, checkpoints]
      properties:
        state: { enum: [starting, idle, busy, stopped] }
        language: { enum: [python, node] }
        interpreter: { type: string }
        version: { type: string }
        shell: { type: string }
        shell_version: { type: string }
        engine: { enum: [kern, builtin] }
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
