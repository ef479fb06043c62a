PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE agents (
    name     TEXT PRIMARY KEY,
    manifest TEXT NOT NULL
) STRICT;
INSERT INTO "agents" VALUES('collie','{"version":1,"name":"collie","wire":"acp","verified_against":null,"install":null,"binary":{"names":["collie"],"folders":[],"version_args":[]},"launch":{"args":["--acp"],"env":{},"strip_env":[]},"sign_in":{"files":[],"env":[],"command":null,"prompts":[]},"acp":{"auth_methods":{},"tool_name_in_id":null,"input_follows_ask":false,"prompt_steers":false,"mode_marker":null,"rules":null},"history":{"resume_command":[],"files":[],"id_at":"","dir_at":"","title_at":[],"dir_file":null,"noise":[]},"mode":[{"access":"ask","native":null,"description":""},{"access":"edit","native":null,"description":""},{"access":"plan","native":null,"description":""},{"access":"full","native":null,"description":""}],"capabilities":{"accepts_images":true,"can_adopt":true,"can_ask":true,"can_resume":true,"has_slash_commands":true,"lists_models":true,"structured":true,"takes_effort":true,"takes_mcp_servers":true}}');
CREATE TABLE events (
    session_id TEXT NOT NULL,
    first_seq  INTEGER NOT NULL,
    last_seq   INTEGER NOT NULL,
    last_at    INTEGER,
    lines      BLOB NOT NULL
) STRICT;
INSERT INTO "events" VALUES('01MAPV85AJ0NAC4EEYXX3E77HA',1,1,1798210590041,CAST('{"type":"system","subtype":"created","version":1,"name":"old","agent":"fake","dir":"/","mode":"ask","session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":1,"at":1798210590041}
' AS BLOB));
INSERT INTO "events" VALUES('01MAPV85AJ0NAC4EEYXX3E77HA',2,3,1798210590177,CAST('{"type":"user","message":{"role":"user","content":[{"type":"text","text":"one"}]},"prompt_id":"01MAPV85AJ0NAC4EEYXX3E77HA","session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":2,"at":1798210590177,"turn":1}
{"type":"system","subtype":"state","state":"working","session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":3,"at":1798210590177,"turn":1}
' AS BLOB));
INSERT INTO "events" VALUES('01MAPV85AJ0NAC4EEYXX3E77HA',4,4,1798210590194,CAST('{"type":"system","subtype":"init","agent":"fake","model":"scripted","mode":"ask","flags":{"accepts_images":true,"asks_questions":true,"can_adopt":false,"can_ask":true,"can_branch":true,"can_resume":true,"can_steer":true,"can_switch_accounts":false,"has_plan_limits":false,"has_slash_commands":false,"keeps_todos":true,"links_subagents":false,"lists_models":false,"proposes_plans":false,"reports_exit_codes":false,"restores_files":false,"shows_tool_images":false,"structured":true,"takes_effort":false,"takes_mcp_servers":false},"native_id":"05d96fbd-0f71-4eab-a10a-8905b57cf2b3","session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":4,"at":1798210590194,"turn":1}
' AS BLOB));
INSERT INTO "events" VALUES('01MAPV85AJ0NAC4EEYXX3E77HA',5,13,1798210590224,CAST('{"type":"stream_event","event":{"type":"message_start","message":{"role":"assistant","content":[]}},"session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":5,"at":1798210590224,"turn":1}
{"type":"stream_event","event":{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}},"session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":6,"at":1798210590224,"turn":1}
{"type":"stream_event","event":{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"Easy."}},"session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":7,"at":1798210590224,"turn":1}
{"type":"stream_event","event":{"type":"content_block_stop","index":0},"session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":8,"at":1798210590224,"turn":1}
{"type":"stream_event","event":{"type":"message_stop"},"session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":9,"at":1798210590224,"turn":1}
{"type":"assistant","message":{"role":"assistant","content":[{"type":"thinking","thinking":"Easy."}]},"session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":10,"at":1798210590224,"turn":1}
{"type":"assistant","message":{"role":"assistant","content":[{"type":"tool_use","id":"tool_01MAPV85GDPPVRTE6XE9EJZ5ZN","name":"Bash","input":{"command":"echo baa"}}]},"session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":11,"at":1798210590224,"turn":1}
{"type":"system","subtype":"ask","ask_id":"01MAPV85GGJDK9ZRM56V4GM6DZ","kind":"permission","tool_name":"Bash","input":{"command":"echo baa"},"options":["allow","always","deny"],"tool_use_id":"tool_01MAPV85GDPPVRTE6XE9EJZ5ZN","session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":12,"at":1798210590224,"turn":1}
{"type":"system","subtype":"state","state":"needs_you","session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":13,"at":1798210590224,"turn":1}
' AS BLOB));
INSERT INTO "events" VALUES('01MAPV85AJ0NAC4EEYXX3E77HA',14,15,1798210590274,CAST('{"type":"system","subtype":"ask_resolved","ask_id":"01MAPV85GGJDK9ZRM56V4GM6DZ","decision":"allow","always":false,"command_id":"01MAPV85HT2D1RH7BBD9NZ2V3Y","session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":14,"at":1798210590274,"turn":1}
{"type":"system","subtype":"state","state":"working","session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":15,"at":1798210590274,"turn":1}
' AS BLOB));
INSERT INTO "events" VALUES('01MAPV85AJ0NAC4EEYXX3E77HA',16,24,1798210590283,CAST('{"type":"user","message":{"role":"user","content":[{"type":"tool_result","tool_use_id":"tool_01MAPV85GDPPVRTE6XE9EJZ5ZN","content":"baa\n","is_error":false}]},"session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":16,"at":1798210590283,"turn":1}
{"type":"stream_event","event":{"type":"message_start","message":{"role":"assistant","content":[]}},"session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":17,"at":1798210590283,"turn":1}
{"type":"stream_event","event":{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}},"session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":18,"at":1798210590283,"turn":1}
{"type":"stream_event","event":{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"First."}},"session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":19,"at":1798210590283,"turn":1}
{"type":"stream_event","event":{"type":"content_block_stop","index":0},"session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":20,"at":1798210590283,"turn":1}
{"type":"stream_event","event":{"type":"message_stop"},"session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":21,"at":1798210590283,"turn":1}
{"type":"assistant","message":{"role":"assistant","content":[{"type":"text","text":"First."}]},"session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":22,"at":1798210590283,"turn":1}
{"type":"result","subtype":"success","is_error":false,"result":"First.","usage":{"input_tokens":1,"output_tokens":2,"cache_read_input_tokens":0,"cache_creation_input_tokens":0},"duration_ms":106,"bookmark":{"native_id":"05d96fbd-0f71-4eab-a10a-8905b57cf2b3","end":""},"session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":23,"at":1798210590283,"turn":1}
{"type":"system","subtype":"state","state":"idle","session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":24,"at":1798210590283}
' AS BLOB));
INSERT INTO "events" VALUES('01MAPV85AJ0NAC4EEYXX3E77HA',25,25,1798210590322,CAST('{"type":"system","subtype":"state","state":"done","hold":"stopped","command_id":"01MAPV85KBMPT2HXMZ4WPTBMK3","session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":25,"at":1798210590322}
' AS BLOB));
INSERT INTO "events" VALUES('01MAPV85AJ0NAC4EEYXX3E77HA',26,26,1798210590411,CAST('{"type":"system","subtype":"state","state":"paused","hold":"paused","command_id":"01MAPV85NFD4KP5AS8AYRFSVSY","session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":26,"at":1798210590411}
' AS BLOB));
INSERT INTO "events" VALUES('01MAPV85AJ0NAC4EEYXX3E77HA',27,27,1798210590458,CAST('{"type":"system","subtype":"queued","prompt_id":"01MAPV85Q3PWNWP19ENQ85G91A","text":"two","session_id":"01MAPV85AJ0NAC4EEYXX3E77HA","seq":27,"at":1798210590458}
' AS BLOB));
CREATE TABLE machines (
    name    TEXT PRIMARY KEY,
    route   TEXT NOT NULL,
    -- As it last greeted the host.
    sidecar TEXT
) STRICT;
INSERT INTO "machines" VALUES('box','{"transport":"via","via":["enter-the-box"]}','{"version":"0.1.0","pid":15401,"machine":{"id":"af2bdbe1aa9b","hostname":"box","os":"linux","arch":"x86_64","home":"/home/me"}}');
CREATE TABLE resolved_asks (
    session_id TEXT NOT NULL,
    ask_id     TEXT NOT NULL,
    command_id TEXT,
    PRIMARY KEY (ask_id, session_id)
) STRICT;
INSERT INTO "resolved_asks" VALUES('01MAPV85AJ0NAC4EEYXX3E77HA','01MAPV85GGJDK9ZRM56V4GM6DZ','01MAPV85HT2D1RH7BBD9NZ2V3Y');
CREATE TABLE sessions (
    id      TEXT PRIMARY KEY,
    machine TEXT NOT NULL,
    summary TEXT NOT NULL
) STRICT;
INSERT INTO "sessions" VALUES('01MAPV85AJ0NAC4EEYXX3E77HA','box','{"id":"01MAPV85AJ0NAC4EEYXX3E77HA","name":"old","agent":"fake","dir":"/","mode":"ask","model":"scripted","native_id":"05d96fbd-0f71-4eab-a10a-8905b57cf2b3","hold":"paused","queue":["01MAPV85Q3PWNWP19ENQ85G91A"],"asks":[],"turn":1,"in_turn":false,"last_outcome":"success","last_seq":27,"created_at":1798210590041,"updated_at":1798210590458}');
CREATE UNIQUE INDEX events_in_order ON events (session_id, last_seq);
COMMIT;
