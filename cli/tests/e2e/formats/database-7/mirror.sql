PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE events (
    session_id TEXT NOT NULL,
    first_seq  INTEGER NOT NULL,
    last_seq   INTEGER NOT NULL,
    last_at    INTEGER,
    lines      BLOB NOT NULL
) STRICT;
INSERT INTO "events" VALUES('01MB1EJZZVXRHEHK9GXC4CG5XN',1,1,1798566412308,CAST('{"type":"system","subtype":"created","version":1,"name":"boss","agent":"fake","dir":"/home/me/box","mode":"edit","owner":"7859aef32ce8d666","session_id":"01MB1EJZZVXRHEHK9GXC4CG5XN","seq":1,"at":1798566412308}
' AS BLOB));
INSERT INTO "events" VALUES('01MB1EJZZVXRHEHK9GXC4CG5XN',2,3,1798566412321,CAST('{"type":"user","message":{"role":"user","content":[{"type":"text","text":"go"}]},"prompt_id":"01MB1EJZZVXRHEHK9GXC4CG5XN","session_id":"01MB1EJZZVXRHEHK9GXC4CG5XN","seq":2,"at":1798566412321,"turn":1}
{"type":"system","subtype":"state","state":"working","session_id":"01MB1EJZZVXRHEHK9GXC4CG5XN","seq":3,"at":1798566412321,"turn":1}
' AS BLOB));
INSERT INTO "events" VALUES('01MB1EJZZVXRHEHK9GXC4CG5XN',4,5,1798566412345,CAST('{"type":"system","subtype":"init","agent":"fake","model":"scripted","mode":"edit","flags":{"accepts_images":true,"asks_questions":true,"can_adopt":false,"can_ask":true,"can_branch":true,"can_move":true,"can_resume":true,"can_steer":true,"can_switch_accounts":false,"has_accounts":false,"has_plan_limits":false,"has_slash_commands":false,"keeps_todos":true,"links_subagents":false,"lists_models":false,"proposes_plans":false,"reads_skills":false,"reports_exit_codes":false,"restores_files":false,"shows_tool_images":false,"structured":true,"takes_effort":false,"takes_mcp_servers":false},"native_id":"c70c47ac-a6d9-4f4d-a0f9-5d865597d464","session_id":"01MB1EJZZVXRHEHK9GXC4CG5XN","seq":4,"at":1798566412336,"turn":1}
{"type":"assistant","message":{"role":"assistant","content":[{"type":"tool_use","id":"tool_01MB1EK01R1CP2F3BYAPWYZ4K2","name":"mcp__drover__delegate","input":{"agent":"fake","machine":"local","name":"kid","prompt":"rest"}}]},"session_id":"01MB1EJZZVXRHEHK9GXC4CG5XN","seq":5,"at":1798566412345,"turn":1}
' AS BLOB));
INSERT INTO "events" VALUES('01MB1EJZZVXRHEHK9GXC4CG5XN',6,6,1798566412366,CAST('{"type":"system","subtype":"call","call_id":"01MB1EK02EG2RYRNHFXR6N1Y2Q","tool":"delegate","input":{"agent":"fake","machine":"local","name":"kid","prompt":"rest"},"scenario":{"version":1,"name":"","turn":[{"prompt":"go","after_stop":false,"steps":[{"mcp":{"server":"drover","tool":"delegate","input":{"agent":"fake","machine":"local","name":"kid","prompt":"rest"}}},{"mcp":{"server":"drover","tool":"delegate","input":{"agent":"fake","machine":"local","name":"second","prompt":"rest"}}}],"expect":{"files":{},"no_files":[]}},{"prompt":"rest","after_stop":false,"steps":[],"expect":{"files":{},"no_files":[]}}]},"session_id":"01MB1EJZZVXRHEHK9GXC4CG5XN","seq":6,"at":1798566412366,"turn":1}
' AS BLOB));
INSERT INTO "events" VALUES('01MB1EJZZVXRHEHK9GXC4CG5XN',7,8,1798566412382,CAST('{"type":"system","subtype":"ask","ask_id":"01MB1EK02K6DWNRQZ7RPXTG6QN","kind":"permission","tool_name":"Delegate","input":{"description":"start fake on local, in the mode edit, and direct it\nrest\nYou are asked because box has no route to local.","route":["box","local"]},"options":["allow","always","deny"],"always_covers":"every agent on box to start and direct others on local, until you revoke that route","session_id":"01MB1EJZZVXRHEHK9GXC4CG5XN","seq":7,"at":1798566412382,"turn":1}
{"type":"system","subtype":"state","state":"needs_you","session_id":"01MB1EJZZVXRHEHK9GXC4CG5XN","seq":8,"at":1798566412382,"turn":1}
' AS BLOB));
INSERT INTO "events" VALUES('01MB1EJZZVXRHEHK9GXC4CG5XN',9,10,1798566412417,CAST('{"type":"system","subtype":"ask_resolved","ask_id":"01MB1EK02K6DWNRQZ7RPXTG6QN","decision":"allow","always":false,"command_id":"01MB1EK03T0VDBX8DH5N1MZBY6","session_id":"01MB1EJZZVXRHEHK9GXC4CG5XN","seq":9,"at":1798566412417,"turn":1}
{"type":"system","subtype":"state","state":"working","session_id":"01MB1EJZZVXRHEHK9GXC4CG5XN","seq":10,"at":1798566412417,"turn":1}
' AS BLOB));
INSERT INTO "events" VALUES('01MB1EK02ED93B6Z3ZN1Q4XS47',1,1,1798566412431,CAST('{"type":"system","subtype":"created","version":1,"name":"kid","agent":"fake","dir":"/home/me","mode":"edit","parent":"01MB1EJZZVXRHEHK9GXC4CG5XN","owner":"7859aef32ce8d666","session_id":"01MB1EK02ED93B6Z3ZN1Q4XS47","seq":1,"at":1798566412431}
' AS BLOB));
INSERT INTO "events" VALUES('01MB1EK02ED93B6Z3ZN1Q4XS47',2,3,1798566412455,CAST('{"type":"user","message":{"role":"user","content":[{"type":"text","text":"rest"}]},"prompt_id":"01MB1EK02ED93B6Z3ZN1Q4XS47","session_id":"01MB1EK02ED93B6Z3ZN1Q4XS47","seq":2,"at":1798566412455,"turn":1}
{"type":"system","subtype":"state","state":"working","session_id":"01MB1EK02ED93B6Z3ZN1Q4XS47","seq":3,"at":1798566412455,"turn":1}
' AS BLOB));
INSERT INTO "events" VALUES('01MB1EK02ED93B6Z3ZN1Q4XS47',4,6,1798566412470,CAST('{"type":"system","subtype":"init","agent":"fake","model":"scripted","mode":"edit","flags":{"accepts_images":true,"asks_questions":true,"can_adopt":false,"can_ask":true,"can_branch":true,"can_move":true,"can_resume":true,"can_steer":true,"can_switch_accounts":false,"has_accounts":false,"has_plan_limits":false,"has_slash_commands":false,"keeps_todos":true,"links_subagents":false,"lists_models":false,"proposes_plans":false,"reads_skills":false,"reports_exit_codes":false,"restores_files":false,"shows_tool_images":false,"structured":true,"takes_effort":false,"takes_mcp_servers":false},"native_id":"f1eaaf20-8088-4ea5-a46e-ac5246a76d7d","session_id":"01MB1EK02ED93B6Z3ZN1Q4XS47","seq":4,"at":1798566412468,"turn":1}
{"type":"result","subtype":"success","is_error":false,"result":"","usage":{"input_tokens":1,"output_tokens":0,"cache_read_input_tokens":0,"cache_creation_input_tokens":0},"duration_ms":15,"bookmark":{"native_id":"f1eaaf20-8088-4ea5-a46e-ac5246a76d7d","end":""},"session_id":"01MB1EK02ED93B6Z3ZN1Q4XS47","seq":5,"at":1798566412470,"turn":1}
{"type":"system","subtype":"state","state":"idle","session_id":"01MB1EK02ED93B6Z3ZN1Q4XS47","seq":6,"at":1798566412470}
' AS BLOB));
INSERT INTO "events" VALUES('01MB1EJZZVXRHEHK9GXC4CG5XN',11,11,1798566412474,CAST('{"type":"system","subtype":"call_ended","call_id":"01MB1EK02EG2RYRNHFXR6N1Y2Q","session_id":"01MB1EJZZVXRHEHK9GXC4CG5XN","seq":11,"at":1798566412474,"turn":1}
' AS BLOB));
INSERT INTO "events" VALUES('01MB1EJZZVXRHEHK9GXC4CG5XN',12,13,1798566412477,CAST('{"type":"user","message":{"role":"user","content":[{"type":"tool_result","tool_use_id":"tool_01MB1EK01R1CP2F3BYAPWYZ4K2","content":"{\"session\":\"kid\",\"machine\":\"local\",\"mode\":\"edit\",\"branch\":null}","is_error":false}]},"session_id":"01MB1EJZZVXRHEHK9GXC4CG5XN","seq":12,"at":1798566412477,"turn":1}
{"type":"assistant","message":{"role":"assistant","content":[{"type":"tool_use","id":"tool_01MB1EK05X9927984R186BJHMS","name":"mcp__drover__delegate","input":{"agent":"fake","machine":"local","name":"second","prompt":"rest"}}]},"session_id":"01MB1EJZZVXRHEHK9GXC4CG5XN","seq":13,"at":1798566412477,"turn":1}
' AS BLOB));
INSERT INTO "events" VALUES('01MB1EJZZVXRHEHK9GXC4CG5XN',14,14,1798566412485,CAST('{"type":"system","subtype":"call","call_id":"01MB1EK065HDZ7JAHVR34YZ542","tool":"delegate","input":{"agent":"fake","machine":"local","name":"second","prompt":"rest"},"scenario":{"version":1,"name":"","turn":[{"prompt":"go","after_stop":false,"steps":[{"mcp":{"server":"drover","tool":"delegate","input":{"agent":"fake","machine":"local","name":"kid","prompt":"rest"}}},{"mcp":{"server":"drover","tool":"delegate","input":{"agent":"fake","machine":"local","name":"second","prompt":"rest"}}}],"expect":{"files":{},"no_files":[]}},{"prompt":"rest","after_stop":false,"steps":[],"expect":{"files":{},"no_files":[]}}]},"session_id":"01MB1EJZZVXRHEHK9GXC4CG5XN","seq":14,"at":1798566412485,"turn":1}
' AS BLOB));
INSERT INTO "events" VALUES('01MB1EJZZVXRHEHK9GXC4CG5XN',15,16,1798566412493,CAST('{"type":"system","subtype":"ask","ask_id":"01MB1EK06AY9PCN1CN14A46KSC","kind":"permission","tool_name":"Delegate","input":{"description":"start fake on local, in the mode edit, and direct it\nrest\nYou are asked because box has no route to local.","route":["box","local"]},"options":["allow","always","deny"],"always_covers":"every agent on box to start and direct others on local, until you revoke that route","session_id":"01MB1EJZZVXRHEHK9GXC4CG5XN","seq":15,"at":1798566412493,"turn":1}
{"type":"system","subtype":"state","state":"needs_you","session_id":"01MB1EJZZVXRHEHK9GXC4CG5XN","seq":16,"at":1798566412493,"turn":1}
' AS BLOB));
CREATE TABLE resolved_asks (
    session_id TEXT NOT NULL,
    ask_id     TEXT NOT NULL,
    command_id TEXT,
    PRIMARY KEY (ask_id, session_id)
) STRICT;
INSERT INTO "resolved_asks" VALUES('01MB1EJZZVXRHEHK9GXC4CG5XN','01MB1EK02K6DWNRQZ7RPXTG6QN','01MB1EK03T0VDBX8DH5N1MZBY6');
CREATE TABLE sessions (
    id      TEXT PRIMARY KEY,
    machine TEXT NOT NULL,
    summary TEXT NOT NULL
) STRICT;
INSERT INTO "sessions" VALUES('01MB1EK02ED93B6Z3ZN1Q4XS47','local','{"id":"01MB1EK02ED93B6Z3ZN1Q4XS47","name":"kid","agent":"fake","dir":"/home/me","mode":"edit","model":"scripted","native_id":"f1eaaf20-8088-4ea5-a46e-ac5246a76d7d","account":null,"billed_account":null,"meters":{"default":{"windows":[],"reported_at":null,"input_tokens":1,"output_tokens":0,"total_cost_usd":null}},"hold":null,"queue":[],"asks":[],"turn":1,"in_turn":false,"last_outcome":"success","last_seq":6,"created_at":1798566412431,"updated_at":1798566412470,"epoch":0,"parent":"01MB1EJZZVXRHEHK9GXC4CG5XN","owner":"7859aef32ce8d666","status":null,"calls":[],"result_seq":5,"effort":null,"hourly":[{"at":1798563600000,"tokens":1,"usd":0.0}],"terminal":false,"sandboxed":false,"stopped_seq":0,"guarded":[]}');
INSERT INTO "sessions" VALUES('01MB1EJZZVXRHEHK9GXC4CG5XN','box','{"id":"01MB1EJZZVXRHEHK9GXC4CG5XN","name":"boss","agent":"fake","dir":"/home/me/box","mode":"edit","model":"scripted","native_id":"c70c47ac-a6d9-4f4d-a0f9-5d865597d464","account":null,"billed_account":null,"meters":{},"hold":null,"queue":[],"asks":[{"ask_id":"01MB1EK06AY9PCN1CN14A46KSC","kind":"permission","tool_name":"Delegate","input":{"description":"start fake on local, in the mode edit, and direct it\nrest\nYou are asked because box has no route to local.","route":["box","local"]},"options":["allow","always","deny"],"always_covers":"every agent on box to start and direct others on local, until you revoke that route"}],"turn":1,"in_turn":true,"last_outcome":null,"last_seq":16,"created_at":1798566412308,"updated_at":1798566412493,"epoch":0,"parent":null,"owner":"7859aef32ce8d666","status":null,"calls":[{"call_id":"01MB1EK065HDZ7JAHVR34YZ542","tool":"delegate","input":{"agent":"fake","machine":"local","name":"second","prompt":"rest"},"scenario":{"version":1,"name":"","turn":[{"prompt":"go","after_stop":false,"steps":[{"mcp":{"server":"drover","tool":"delegate","input":{"agent":"fake","machine":"local","name":"kid","prompt":"rest"}}},{"mcp":{"server":"drover","tool":"delegate","input":{"agent":"fake","machine":"local","name":"second","prompt":"rest"}}}],"expect":{"files":{},"no_files":[]}},{"prompt":"rest","after_stop":false,"steps":[],"expect":{"files":{},"no_files":[]}}]}}],"result_seq":0,"effort":null,"hourly":[],"terminal":false,"sandboxed":false,"stopped_seq":0,"guarded":[]}');
CREATE UNIQUE INDEX events_in_order ON events (session_id, last_seq);
COMMIT;
