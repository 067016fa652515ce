openapi: 3.1.0
info:
  title: Hapax admin calls
  version: '1'
  description: >-
    Log in with a ClickHouse account; each call names the grant that it needs. A call that changes something also
    needs an account that is not read-only, and is refused when it comes from another site's page.
  license: {name: Apache-2.0, identifier: Apache-2.0}
security:
  - basic: []
  - {user: [], password: []}

paths:
  /admin/tables:
    get:
      operationId: listTables
      summary: List the guarded tables
      description: Those on which the account has SHOW TABLES.
      responses:
        '200':
          description: The tables.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [tables]
                properties:
                  tables: {type: array, items: {$ref: '#/components/schemas/Table'}}
        default: {$ref: '#/components/responses/Error'}

  /admin/tables/{table}:
    parameters: [{$ref: '#/components/parameters/table'}]
    get:
      operationId: getTable
      summary: Inspect a table
      description: Needs SHOW TABLES.
      responses:
        '200': {$ref: '#/components/responses/Table'}
        default: {$ref: '#/components/responses/Error'}
    put:
      operationId: guardTable
      summary: Guard a table, or change its guard
      parameters: [{$ref: '#/components/parameters/dryRun'}]
      description: Needs ALTER TABLE. To start or lengthen an audit, also SELECT, and CREATE TABLE on the audit table.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Guard'}}}
      responses:
        '200':
          description: The table as it is now, or the result of a dry run.
          content:
            application/json:
              schema: {oneOf: [{$ref: '#/components/schemas/Table'}, {$ref: '#/components/schemas/Valid'}]}
        '202': {$ref: '#/components/responses/Table', description: Its keys are still being read.}
        '409': {$ref: '#/components/responses/TableOrError'}
        '503': {$ref: '#/components/responses/TableOrError'}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: releaseTable
      summary: Release a table and delete its keys
      description: Needs ALTER TABLE.
      responses:
        '200':
          description: Inserts pass through again.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [released]
                properties:
                  released: {type: string}
        default: {$ref: '#/components/responses/Error'}

  /admin/tables/{table}/history:
    parameters: [{$ref: '#/components/parameters/table'}]
    get:
      operationId: getHistory
      summary: A table's traffic, summed over all gateways
      description: Needs SHOW TABLES.
      parameters: [{$ref: '#/components/parameters/range'}]
      responses:
        '200':
          description: Oldest first.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [samples]
                properties:
                  samples: {type: array, items: {$ref: '#/components/schemas/Sample'}}
        default: {$ref: '#/components/responses/Error'}

  /admin/history:
    get:
      operationId: getTotalHistory
      summary: The traffic of all tables
      description: Of those on which the account has SHOW TABLES.
      parameters: [{$ref: '#/components/parameters/range'}]
      responses:
        '200':
          description: Their sum, oldest first, and the total of each table that had any.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [samples, tables]
                properties:
                  samples: {type: array, items: {$ref: '#/components/schemas/Sample'}}
                  tables: {type: array, items: {$ref: '#/components/schemas/Total'}}
        default: {$ref: '#/components/responses/Error'}

  /admin/catalog:
    get:
      operationId: listCatalog
      summary: List the server's MergeTree and Distributed tables, guarded or not
      description: Those on which the account has SHOW TABLES.
      responses:
        '200':
          description: The tables.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [tables]
                properties:
                  tables: {type: array, items: {$ref: '#/components/schemas/CatalogTable'}}
        default: {$ref: '#/components/responses/Error'}

  /admin/tables/{table}/columns:
    parameters: [{$ref: '#/components/parameters/table'}]
    get:
      operationId: listColumns
      summary: List the columns of a table, guarded or not
      description: Needs SHOW TABLES, and lists those on which the account has SHOW COLUMNS.
      responses:
        '200':
          description: In the table's order.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [columns]
                properties:
                  columns: {type: array, items: {$ref: '#/components/schemas/Column'}}
        default: {$ref: '#/components/responses/Error'}

  /admin/tables/{table}/doctor:
    parameters: [{$ref: '#/components/parameters/table'}]
    post:
      operationId: runDoctor
      summary: Check the server, the gateway's account, and whether the table can be guarded on a key
      description: Needs ALTER TABLE. Changes nothing.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [key]
              properties:
                key: {type: array, minItems: 1, uniqueItems: true, items: {type: string}}
      responses:
        '200':
          description: The findings, good or bad.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [guardable, findings]
                properties:
                  guardable: {type: boolean}
                  findings: {type: array, items: {$ref: '#/components/schemas/DoctorFinding'}}
        default: {$ref: '#/components/responses/Error'}

  /admin/tables/{table}/duplicates:
    parameters: [{$ref: '#/components/parameters/table'}]
    get:
      operationId: listDuplicates
      summary: The latest duplicates in the audit table, each with the stored rows of its key
      description: Needs SELECT on the table and on its audit table. Answers 409 if the guard has no audit.
      parameters:
        - {$ref: '#/components/parameters/limit'}
        - {name: differing, in: query, description: Only those that differ from a stored row., schema: {type: boolean, default: false}}
      responses:
        '200':
          description: Newest first. Those recorded under an earlier key are left out.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [duplicates]
                properties:
                  duplicates: {type: array, items: {$ref: '#/components/schemas/Duplicate'}}
        default: {$ref: '#/components/responses/Error'}

  /admin/tables/{table}/rows:
    parameters: [{$ref: '#/components/parameters/table'}]
    get:
      operationId: sampleRows
      summary: Some current rows of a primary-key table
      description: Needs SELECT.
      parameters: [{$ref: '#/components/parameters/limit'}]
      responses:
        '200':
          description: In no particular order.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [rows]
                properties:
                  rows: {type: array, items: {type: object}}
        default: {$ref: '#/components/responses/Error'}

  /admin/tables/{table}/keys:
    parameters: [{$ref: '#/components/parameters/table'}]
    post:
      operationId: explainKeys
      summary: Tell whether keys are known, and show their rows
      description: Needs SELECT. Takes 1 to 100 keys. A value that its column cannot hold is a 400.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Keys'}}}
      responses:
        '200':
          description: In the order given.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [keys]
                properties:
                  keys: {type: array, items: {$ref: '#/components/schemas/Finding'}}
        default: {$ref: '#/components/responses/Error'}

  /admin/tables/{table}/verify:
    parameters: [{$ref: '#/components/parameters/table'}]
    post:
      operationId: verifyTable
      summary: Compare every row with the known keys
      description: Needs SELECT.
      responses:
        '200':
          description: The verdict, good or bad.
          content: {application/json: {schema: {$ref: '#/components/schemas/Verdict'}}}
        default: {$ref: '#/components/responses/Error'}

  /admin/tables/{table}/forget:
    parameters: [{$ref: '#/components/parameters/table'}]
    post:
      operationId: forgetKeys
      summary: Forget keys that no row has
      description: Needs ALTER TABLE. Reads the whole table.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Keys'}}}
      responses:
        '200':
          description: What became of the keys.
          content: {application/json: {schema: {$ref: '#/components/schemas/Forgotten'}}}
        default: {$ref: '#/components/responses/Error'}

  /admin/tables/{table}/deduplicate:
    parameters: [{$ref: '#/components/parameters/table'}]
    post:
      operationId: deduplicate
      summary: Remove the stored duplicates, or preview that
      description: >-
        A dry run needs SELECT, and reads under the caller's account. A real run also needs ALTER DELETE, and CREATE
        TABLE on the side table. It goes on in the background; a second call joins it.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                dryRun: {type: boolean}
                key: {type: array, items: {type: string}, description: For a dry run on a table that is not guarded.}
      responses:
        '200':
          description: The dry run's report, or the finished run.
          content:
            application/json:
              schema:
                oneOf: [{$ref: '#/components/schemas/DuplicateReport'}, {$ref: '#/components/schemas/Deduplication'}]
        '202': {$ref: '#/components/responses/Deduplication', description: It is still running.}
        default: {$ref: '#/components/responses/Error'}
    get:
      operationId: inspectDeduplication
      summary: The progress or result of the last run
      description: Needs SELECT. Gives 404 if none has run since the table's owner started.
      responses:
        '200': {$ref: '#/components/responses/Deduplication'}
        default: {$ref: '#/components/responses/Error'}

  /admin/tables/{table}/erase:
    parameters: [{$ref: '#/components/parameters/table'}]
    post:
      operationId: eraseKeys
      summary: Physically delete the rows of up to 10,000 keys, and drop those keys from then on
      description: Needs SELECT and ALTER DELETE. Answers once no SELECT sees the rows. Safe to repeat.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Keys'}}}
      responses:
        '200':
          description: What was erased, and what remains.
          content: {application/json: {schema: {$ref: '#/components/schemas/Erasure'}}}
        default: {$ref: '#/components/responses/Error'}

  /admin/tables/{table}/doubts/{id}:
    parameters: [{$ref: '#/components/parameters/table'}, {$ref: '#/components/parameters/id'}]
    delete:
      operationId: clearDoubt
      summary: End a doubt without a repair
      description: Needs ALTER TABLE.
      responses:
        '200':
          description: The doubt is gone.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [cleared]
                properties:
                  cleared: {type: string}
        default: {$ref: '#/components/responses/Error'}

  /admin/tables/{table}/doubts/{id}/repair:
    parameters: [{$ref: '#/components/parameters/table'}, {$ref: '#/components/parameters/id'}]
    post:
      operationId: repairView
      summary: Repair a view in doubt
      description: Needs ALTER TABLE, and on the view's target INSERT; for a rebuild also TRUNCATE.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Repair'}}}
      responses:
        '200':
          description: The doubt is gone.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [repaired]
                properties:
                  repaired: {type: string}
        default: {$ref: '#/components/responses/Error'}

  /admin/tables/{table}/functions/{function}:
    parameters:
      - {$ref: '#/components/parameters/table'}
      - {name: function, in: path, required: true, schema: {type: string, enum: [hapax_id, hapax_key, hapax_seen]}}
    post:
      operationId: callFunction
      summary: Answer a block of calls to a SQL function
      description: Needs SELECT, and for hapax_id also INSERT. The functions' processes make this call.
      parameters:
        - name: type
          in: query
          description: The keys' type in ClickHouse's binary encoding of types, as hex (15 is String). Not for hapax_key.
          schema: {type: string}
      requestBody:
        description: Up to 131,072 keys in RowBinary; for hapax_key, ids as Nullable(Int64).
        content: {application/octet-stream: {}}
      responses:
        '200':
          description: One result for each, in RowBinary, as UInt64, Nullable(String) or UInt8.
          content: {application/octet-stream: {}}
        default: {$ref: '#/components/responses/Error'}

  /admin/tables/{table}/lookup:
    parameters: [{$ref: '#/components/parameters/table'}]
    post:
      operationId: lookUpRows
      summary: Look up rows of a primary-key table, by key or by prefix
      description: Needs SELECT, and for insertIfNotExists also INSERT.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Lookup'}}}
      responses:
        '200':
          description: For each key a row or null, and for each prefix an array of rows.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [rows]
                properties:
                  rows: {type: array, items: {type: [object, array, 'null']}}
        default: {$ref: '#/components/responses/Error'}

  /admin/tables/{table}/changelog:
    parameters: [{$ref: '#/components/parameters/table'}]
    get:
      operationId: followChangelog
      summary: Follow the changes of a primary-key table
      description: Needs SELECT on the table's $changelog. Answers 410 if changes at the offsets have expired.
      parameters:
        - name: offsets
          in: query
          description: One for each bucket, separated by commas; or 0 for the oldest changes that are kept.
          schema: {type: string, default: '0'}
        - name: from
          in: query
          description: >-
            In place of offsets: earliest, latest, a time with its offset or in milliseconds since 1970, or full.
            With full the call returns a snapshot of the table, and needs SELECT on that too.
          schema: {type: string}
        - name: last
          in: query
          description: In place of offsets, start so many changes before the end of each bucket.
          schema: {type: integer, minimum: 0, maximum: 100000}
        - name: after
          in: query
          description: With offsets, asks for the next page of a snapshot.
          schema: {type: string}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100000, default: 1000}}
        - name: wait
          in: query
          description: Seconds to wait for a change.
          schema: {type: integer, minimum: 0, maximum: 30, default: 0}
      responses:
        '200':
          description: The changes, and the offsets for the next call.
          content: {application/json: {schema: {$ref: '#/components/schemas/Changes'}}}
        default: {$ref: '#/components/responses/Error'}

  /admin/sources:
    get:
      operationId: listSources
      summary: List the Kafka sources
      description: Those on whose table the account has INSERT or SELECT.
      responses:
        '200':
          description: The sources.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [sources]
                properties:
                  sources: {type: array, items: {$ref: '#/components/schemas/Source'}}
        default: {$ref: '#/components/responses/Error'}

  /admin/sources/{name}:
    parameters: [{$ref: '#/components/parameters/name'}]
    get:
      operationId: getSource
      summary: Inspect a source
      description: Needs INSERT or SELECT on its table.
      responses:
        '200': {$ref: '#/components/responses/Source'}
        default: {$ref: '#/components/responses/Error'}
    put:
      operationId: putSource
      summary: Create or change a source
      parameters: [{$ref: '#/components/parameters/dryRun'}]
      description: Needs INSERT on its table.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/SourceDefinition'}}}
      responses:
        '200':
          description: The source as it is now, or the result of a dry run.
          content:
            application/json:
              schema: {oneOf: [{$ref: '#/components/schemas/Source'}, {$ref: '#/components/schemas/Valid'}]}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: deleteSource
      summary: Delete a source
      description: Needs INSERT on its table.
      responses:
        '200':
          description: It has stopped.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [deleted]
                properties:
                  deleted: {type: string}
        default: {$ref: '#/components/responses/Error'}

  /admin/sources/{name}/pause:
    parameters: [{$ref: '#/components/parameters/name'}]
    post:
      operationId: pauseSource
      summary: Pause a source
      description: Needs INSERT on its table.
      responses:
        '200': {$ref: '#/components/responses/Source'}
        default: {$ref: '#/components/responses/Error'}

  /admin/sources/{name}/resume:
    parameters: [{$ref: '#/components/parameters/name'}]
    post:
      operationId: resumeSource
      summary: Resume a source
      description: Needs INSERT on its table.
      responses:
        '200': {$ref: '#/components/responses/Source'}
        default: {$ref: '#/components/responses/Error'}

  /admin/sources/{name}/rewind:
    parameters: [{$ref: '#/components/parameters/name'}]
    post:
      operationId: rewindSource
      summary: Read the topics again from a time, or from the start
      description: Needs INSERT on its table. Answers 409 while another consumer is in its group.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Rewind'}}}
      responses:
        '200':
          description: The offsets that moved.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [partitions]
                properties:
                  partitions: {type: array, items: {$ref: '#/components/schemas/Move'}}
        default: {$ref: '#/components/responses/Error'}

  /admin/sources/{name}/dead-letters:
    parameters: [{$ref: '#/components/parameters/name'}]
    get:
      operationId: listDeadLetters
      summary: List a source's newest dead letters
      description: Needs SELECT on the dead-letter table.
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 0, maximum: 1000, default: 100}}
      responses:
        '200':
          description: The dead letters, and how many there are in all.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [total, deadLetters]
                properties:
                  total: {type: integer, format: int64}
                  deadLetters: {type: array, items: {$ref: '#/components/schemas/DeadLetter'}}
        default: {$ref: '#/components/responses/Error'}

  /admin/sources/{name}/dead-letters/retry:
    parameters: [{$ref: '#/components/parameters/name'}]
    post:
      operationId: retryDeadLetters
      summary: Store the dead letters that now fit, and delete them
      description: Needs INSERT on its table. Answers 409 where they would overwrite later values.
      responses:
        '200':
          description: How many were stored, how many remain, and why the first of those is still rejected.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [stored, rejected]
                properties:
                  stored: {type: integer, format: int64}
                  rejected: {type: integer, format: int64}
                  reason: {type: string}
        default: {$ref: '#/components/responses/Error'}

  /admin/health:
    get:
      operationId: getHealth
      summary: 200 once inserts are served, otherwise 503
      security: []
      responses:
        '200':
          description: Inserts are served.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [status]
                properties:
                  status: {const: ok}
        default: {$ref: '#/components/responses/Error'}

  /metrics:
    get:
      operationId: getMetrics
      summary: Metrics for Prometheus
      security: []
      responses:
        '200':
          description: In Prometheus's text format.
          content: {text/plain: {}}
        default: {$ref: '#/components/responses/Error'}

  /admin/openapi.yaml:
    get:
      operationId: getDescription
      summary: This description
      security: []
      responses:
        '200':
          description: OpenAPI 3.1.
          content: {application/yaml: {}}
        default: {$ref: '#/components/responses/Error'}

  /admin/:
    get:
      operationId: getPage
      summary: The console
      security: []
      responses:
        '200':
          description: The page.
          content: {text/html: {}}
        default: {$ref: '#/components/responses/Error'}

  /admin:
    get:
      operationId: getPageWithoutSlash
      summary: The console
      security: []
      responses:
        '200':
          description: The page.
          content: {text/html: {}}
        default: {$ref: '#/components/responses/Error'}

  /admin/page/{file}:
    parameters: [{$ref: '#/components/parameters/file'}]
    get:
      operationId: getPageFile
      summary: A part of the console
      security: []
      responses:
        '200':
          description: The file.
          content: {text/css: {}, text/javascript: {}, image/svg+xml: {}, text/html: {}}
        default: {$ref: '#/components/responses/Error'}

components:
  securitySchemes:
    basic: {type: http, scheme: basic}
    user: {type: apiKey, in: header, name: X-ClickHouse-User}
    password: {type: apiKey, in: header, name: X-ClickHouse-Key}

  parameters:
    table:
      name: table
      in: path
      required: true
      description: As database.table. A dot within the database's name is written %2E.
      schema: {type: string}
    id: {name: id, in: path, required: true, description: A doubt's id., schema: {type: string}}
    name: {name: name, in: path, required: true, description: A source's name., schema: {type: string}}
    dryRun: {name: dryRun, in: query, description: 1 only checks the call., schema: {enum: [0, 1]}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100, default: 20}}
    range:
      name: range
      in: query
      description: Samples are 5 seconds, 30 seconds, 10 minutes or an hour apart.
      schema: {enum: [15m, 1h, 24h, 7d], default: 15m}
    file: {name: file, in: path, required: true, schema: {type: string}}

  responses:
    Table:
      description: The table as it is now.
      content: {application/json: {schema: {$ref: '#/components/schemas/Table'}}}
    Source:
      description: The source as it is now.
      content: {application/json: {schema: {$ref: '#/components/schemas/Source'}}}
    Deduplication:
      description: How far the run has come.
      content: {application/json: {schema: {$ref: '#/components/schemas/Deduplication'}}}
    TableOrError:
      description: The guard is stopped or unavailable, or the call failed.
      content:
        application/json:
          schema: {oneOf: [{$ref: '#/components/schemas/Table'}, {$ref: '#/components/schemas/Error'}]}
    Error:
      description: >-
        400 for a malformed call, 401 or 403 for a wrong login or a missing grant, 404 for what does not exist, 409 for
        what cannot be done in this state, 413 for a body over 4 MiB, 503 for what may work later.
      content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}

  schemas:
    Valid:
      type: object
      additionalProperties: false
      required: [valid]
      properties: {valid: {const: true}}
    DuplicateReport:
      type: object
      additionalProperties: false
      required: [table, key, rows, duplicateRows, duplicateKeys, differingRows, differingColumns, sumChanges, examples, views]
      properties:
        table: {type: string}
        key: {type: array, items: {type: string}}
        rows: {type: integer}
        duplicateRows: {type: integer, description: The rows that would be removed.}
        duplicateKeys: {type: integer}
        differingRows: {type: integer, description: Those of them that differ from the kept row.}
        differingColumns:
          type: object
          description: For each column, the number of keys whose copies differ in it.
          additionalProperties: {type: integer}
        sumChanges:
          type: object
          description: What would be added to each numeric column's sum, as a decimal number or nan.
          additionalProperties: {type: string}
        examples:
          type: array
          maxItems: 5
          items:
            type: object
            additionalProperties: false
            properties: {key: {type: object}, copies: {type: integer}, kept: {type: object}, removed: {type: object}}
        views: {type: array, items: {type: string}}
    Deduplication:
      type: object
      additionalProperties: false
      required: [table, state, progress, removedRows, sideTable, servers, views]
      properties:
        table: {type: string}
        state: {enum: [searching, removing, verifying, done, failed]}
        progress:
          type: object
          description: In passes while searching, and in rows while removing.
          properties: {done: {type: integer}, total: {type: integer}}
        removedRows: {type: integer}
        sideTable: {type: string, description: Keeps the removed rows.}
        servers: {type: array, items: {type: string}, description: Those that hold the side table.}
        message: {type: string, description: Why it failed.}
        views:
          type: array
          description: Those that still count removed rows, with the path of their repair.
          items:
            type: object
            additionalProperties: false
            properties: {view: {type: string}, repair: {type: string}}
    Erasure:
      type: object
      additionalProperties: false
      required: [keys, erased, remains]
      properties:
        keys: {type: integer}
        erased: {type: object, description: The rows by table., additionalProperties: {type: integer}}
        remains: {type: array, items: {type: string}}
    Error:
      type: object
      additionalProperties: false
      required: [error]
      properties:
        error: {type: string}

    Remember:
      description: Whether a key is known while its row is stored, whatever becomes of the row, or for a window such as 30d.
      type: string
      pattern: '^(stored|forever|[1-9][0-9]*[dhms])$'

    Mode:
      description: Whether duplicates are dropped, or counted and stored.
      enum: [enforce, observe]

    Guard:
      description: A field that is left out stays as it is. A new guard needs its key.
      type: object
      additionalProperties: false
      properties:
        key: {type: array, minItems: 1, uniqueItems: true, items: {type: string}}
        rekey: {type: boolean, description: Allows the key to differ from the present one. Without it that is a 409.}
        buckets: {type: integer, minimum: 1, maximum: 256, description: Shards of the key dictionary. At first 8.}
        remember: {$ref: '#/components/schemas/Remember'}
        mode: {$ref: '#/components/schemas/Mode'}
        auditDays: {type: integer, minimum: 0, maximum: 3650, description: How long duplicates are kept. At first 0.}

    Table:
      type: object
      additionalProperties: false
      required: [table, path, key, buckets, remember, mode, auditDays, state, keys, indexBytes,
        storedDuplicates, unfinishedCommits, doubts, attention, activity]
      properties:
        table: {type: string}
        path: {type: string, description: The path of this table's calls.}
        key: {type: array, items: {type: string}}
        buckets: {type: integer}
        remember: {$ref: '#/components/schemas/Remember'}
        mode: {$ref: '#/components/schemas/Mode'}
        auditDays: {type: integer}
        primaryKey: {$ref: '#/components/schemas/Declaration'}
        state: {enum: [starting, reading, ready, unavailable, standing_by, stopped]}
        message: {type: string, description: Why inserts are not being served.}
        progress: {$ref: '#/components/schemas/Progress'}
        leases:
          type: array
          items: {$ref: '#/components/schemas/Lease'}
          description: One for the table, or one for each shard where the key determines the shard.
        keys: {type: integer, format: int64}
        indexBytes: {type: integer, format: int64}
        storedDuplicates: {type: integer, format: int64, description: Rows whose key another row has too.}
        unfinishedCommits: {type: integer, description: Requests whose rows the table has taken and a view has not.}
        doubts: {type: array, items: {$ref: '#/components/schemas/Doubt'}}
        activity: {$ref: '#/components/schemas/Activity'}
        failures: {$ref: '#/components/schemas/Failures'}
        audit: {$ref: '#/components/schemas/Audit'}
        attention: {type: array, items: {type: string}, description: What a person should look into.}

    Lease:
      type: object
      additionalProperties: false
      required: [standbys]
      properties:
        shard: {type: integer, description: Counted from 1; absent for a whole table.}
        owner: {type: string, description: The address of the gateway that writes it; absent while none does.}
        standbys: {type: array, items: {type: string}, description: Gateways that hold its keys and would take over warm.}

    Progress:
      type: object
      additionalProperties: false
      required: [rowsRead, rowsExpected]
      properties:
        rowsRead: {type: integer, format: int64}
        rowsExpected: {type: integer, format: int64}

    Activity:
      description: Since the guard started.
      type: object
      additionalProperties: false
      required: [received, written, duplicates, removed, failedInserts, queuedBytes, fences, catchUps, rebuilds]
      properties:
        received: {type: integer, format: int64}
        written: {type: integer, format: int64}
        duplicates: {type: integer, format: int64}
        failedInserts: {type: integer, format: int64, description: HTTP inserts that ended in an error.}
        queuedBytes: {type: integer, format: int64, description: Rows that await an answer now.}
        fences: {type: integer, format: int64, description: Take-overs of the table.}
        catchUps: {type: integer, format: int64, description: Reads of the table's changed parts.}
        rebuilds: {type: integer, format: int64, description: 'Scans of all keys, as in the background after a removal.'}
        removed: {type: integer, format: int64, description: Rows refused because a view may still count their removed row.}

    Audit:
      description: Rows since the guard started.
      type: object
      additionalProperties: false
      required: [table, recorded, differing, skipped]
      properties:
        table: {type: string, description: Where duplicates are recorded.}
        recorded: {type: integer, format: int64}
        differing: {type: integer, format: int64}
        skipped: {type: integer, format: int64}
        message: {type: string, description: Why rows were last skipped.}

    Doubt:
      description: A materialized view that may disagree with its table.
      type: object
      additionalProperties: false
      required: [id, view, kind, rows, since, reason]
      properties:
        id: {type: string}
        view: {type: string}
        kind: {enum: [lacks_rows, may_lack_rows, may_hold_lost_rows, may_hold_duplicates]}
        rows: {type: integer, format: int64}
        where: {type: string, description: A condition that selects those rows from the table.}
        since: {type: string, format: date-time}
        reason: {type: string}

    Repair:
      type: object
      additionalProperties: false
      properties:
        how: {enum: [fill, rebuild], description: For a doubt of the kind lacks_rows the default is fill.}

    Sample:
      description: Counts from the start of the range.
      type: object
      additionalProperties: false
      required: [time, received, duplicates, failedInserts]
      properties:
        time: {type: integer, format: int64, description: Milliseconds since 1970.}
        received: {type: integer, format: int64}
        duplicates: {type: integer, format: int64}
        failedInserts: {type: integer, format: int64}

    Total:
      type: object
      additionalProperties: false
      required: [path, received, duplicates, failedInserts]
      properties:
        path: {type: string}
        received: {type: integer, format: int64}
        duplicates: {type: integer, format: int64}
        failedInserts: {type: integer, format: int64}

    Failures:
      description: HTTP inserts that failed of late. Shown for 30 minutes after the last, or for one once an insert has succeeded.
      type: object
      additionalProperties: false
      required: [inserts, all, since, message]
      properties:
        inserts: {type: integer, format: int64}
        all: {type: boolean, description: Three or more have failed and none has succeeded since.}
        since: {type: string, format: date-time}
        message: {type: string, description: The last error. Without SELECT and ALTER TABLE only its name.}

    CatalogTable:
      type: object
      additionalProperties: false
      required: [table, path, engine]
      properties:
        table: {type: string}
        path: {type: string}
        engine: {type: string}
        rows: {type: integer, format: int64, description: Absent for a Distributed table.}

    Column:
      type: object
      additionalProperties: false
      required: [name, type]
      properties:
        name: {type: string}
        type: {type: string}
        default: {type: string, examples: [DEFAULT now()]}
        keyProblem: {type: string, description: Why it cannot be part of a key.}

    DoctorFinding:
      type: object
      additionalProperties: false
      required: [severity, text, statements]
      properties:
        severity: {enum: [ok, note, warning, error]}
        text: {type: string}
        statements: {type: array, items: {type: string}, description: SQL that applies the remedy.}

    Duplicate:
      type: object
      additionalProperties: false
      required: [recordedAt, key, row, differingColumns, stored]
      properties:
        recordedAt: {type: string, format: date-time}
        key: {type: object}
        row: {type: object}
        differingColumns: {type: array, items: {type: string}}
        stored: {type: array, maxItems: 10, items: {type: object}}

    Keys:
      type: object
      additionalProperties: false
      required: [keys]
      properties:
        keys: {type: array, items: {type: object}, description: Each with exactly the key columns as fields.}

    Finding:
      type: object
      additionalProperties: false
      required: [key, rows]
      properties:
        key: {type: object}
        known: {type: boolean, description: Absent if the account sees no row of the key and lacks INSERT.}
        rows: {type: array, maxItems: 10, items: {type: object}}

    Verdict:
      type: object
      additionalProperties: false
      required: [ok, rows, keys, duplicateRows, unknownRows, keysWithoutRow]
      properties:
        ok: {type: boolean}
        rows: {type: integer, format: int64}
        keys: {type: integer, format: int64}
        duplicateRows: {type: integer, format: int64}
        unknownRows: {type: integer, format: int64, description: Rows whose key would be let through again.}
        keysWithoutRow: {type: integer, format: int64, description: A fault unless a TTL or remembering forever explains them.}

    Forgotten:
      type: object
      additionalProperties: false
      required: [forgotten, stillStored]
      properties:
        forgotten: {type: integer}
        stillStored: {type: integer}

    Declaration:
      description: A primary-key table as its CREATE TABLE declares it.
      type: object
      additionalProperties: false
      required: [columns, key, partitionedBy, options, comment]
      properties:
        columns:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [name, type, comment]
            properties: {name: {type: string}, type: {type: string}, comment: {type: string}}
        key: {type: array, items: {type: string}}
        partitionedBy: {type: array, items: {type: string}}
        options: {type: object, additionalProperties: {type: string}}
        comment: {type: string}

    Lookup:
      type: object
      additionalProperties: false
      oneOf: [{required: [keys]}, {required: [prefixes]}]
      properties:
        keys: {type: array, items: {type: object}}
        prefixes: {type: array, items: {type: object}}
        insertIfNotExists: {type: boolean, default: false, description: Only with keys.}

    Changes:
      type: object
      additionalProperties: false
      required: [changes, offsets]
      properties:
        changes:
          type: array
          items:
            description: Has the table's columns, and outside a snapshot _bucket, _log_offset and _commit_timestamp.
            type: object
            required: [_change_type]
            properties:
              _change_type: {enum: ['+I', '-U', '+U', '-D']}
        offsets: {type: array, items: {type: integer, format: int64}}
        after: {type: string, description: Present while the snapshot may have more pages.}

    SourceDefinition:
      description: The settings are ClickHouse's, and the properties those of a Kafka consumer.
      type: object
      additionalProperties: false
      required: [table, properties]
      properties:
        table: {type: string}
        topics: {type: array, items: {type: string}}
        topicPattern: {type: string, description: A regular expression in place of topics.}
        start: {type: string, description: 'Where a new source starts: earliest (the default), latest or a time.'}
        envelope: {enum: [debezium]}
        fields:
          description: By column, the path or the part of the record that gives its value.
          type: object
          additionalProperties: {type: string}
        format: {type: string, default: JSONEachRow}
        columns: {type: array, items: {type: string}}
        settings: {type: object, additionalProperties: {type: string}}
        properties: {type: object, additionalProperties: {type: string}}

    Source:
      type: object
      additionalProperties: false
      required: [name, table, topics, format, columns, settings, properties, group, deadLetterTable, state,
        partitions, activity]
      properties:
        name: {type: string}
        table: {type: string}
        topics: {type: array, items: {type: string}}
        topicPattern: {type: string, description: A regular expression in place of topics.}
        start: {type: string, description: 'Where a new source starts: earliest (the default), latest or a time.'}
        envelope: {enum: [debezium]}
        fields:
          description: By column, the path or the part of the record that gives its value.
          type: object
          additionalProperties: {type: string}
        format: {type: string}
        columns: {type: array, items: {type: string}}
        settings: {type: object, additionalProperties: {type: string}}
        properties: {type: object, additionalProperties: {type: string}}
        group: {type: string}
        deadLetterTable: {type: string}
        state: {enum: [starting, running, retrying, paused, stopped, standing_by]}
        message: {type: string}
        lag: {type: integer, format: int64, description: In offsets. Absent while it is unknown.}
        lagSeconds: {type: integer, format: int64, description: The age of the oldest record that is not stored.}
        deadLetters: {type: integer, format: int64, description: How many of its dead letters the table holds.}
        partitions: {type: array, items: {$ref: '#/components/schemas/Partition'}}
        activity: {$ref: '#/components/schemas/SourceActivity'}

    Partition:
      type: object
      additionalProperties: false
      required: [topic, partition, start, end, lag]
      properties:
        topic: {type: string}
        partition: {type: integer}
        start: {type: integer, format: int64}
        committed: {type: integer, format: int64}
        end: {type: integer, format: int64}
        lag: {type: integer, format: int64}
        lagSeconds: {type: integer, format: int64}

    DeadLetter:
      description: Bytes are shown as text, cut to 2,000 characters.
      type: object
      additionalProperties: false
      required: [topic, partition, offset, producedAt, rejectedAt, key, value, reason, headers]
      properties:
        topic: {type: string}
        partition: {type: integer}
        offset: {type: integer, format: int64}
        producedAt: {type: string, format: date-time}
        rejectedAt: {type: string, format: date-time}
        key: {type: string}
        value: {type: string}
        reason: {type: string}
        headers:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [name, value]
            properties:
              name: {type: string}
              value: {type: string}

    SourceActivity:
      type: object
      additionalProperties: false
      required: [records, skipped, rejected, written, duplicates]
      properties:
        records: {type: integer, format: int64}
        skipped: {type: integer, format: int64}
        rejected: {type: integer, format: int64}
        written: {type: integer, format: int64}
        duplicates: {type: integer, format: int64}

    Rewind:
      type: object
      additionalProperties: false
      required: [to]
      properties:
        dryRun: {type: boolean, default: false, description: Only tells what would move.}
        to: {type: string, examples: [start, available, '2026-01-01T00:00:00Z']}
        reload:
          type: boolean
          default: false
          description: Stores rows again whose key was removed from the table, up to the offsets committed before the rewind.

    Move:
      type: object
      additionalProperties: false
      required: [topic, partition, from, to]
      properties:
        topic: {type: string}
        partition: {type: integer}
        from: {type: integer, format: int64}
        to: {type: integer, format: int64}
