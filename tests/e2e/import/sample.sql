-- A made-up history with every known trap of a Mao database.

INSERT INTO user (id, username, deleted) VALUES (1, 'admin', 0), (2, 'builder', 0), (3, 'tester', 0), (4, 'left', 1);

INSERT INTO session (id, user_id, title, session_type, parent_session_id, phase, deleted) VALUES
  (1, 1, '缓存排查 ✨', NULL, NULL, 'COMPLETED', 0),
  (2, 1, 'Find the cache', 'SUBAGENT', 1, NULL, 0),
  (3, 2, 'Raise the timeout', 'NORMAL', NULL, 'RESUMING', 0),
  (4, 2, 'Set it', 'SUBAGENT', 3, 'COMPLETED', 0),
  (5, 2, 'Check it', 'SUBAGENT', 3, 'RUNNING', 0),
  (6, 2, 'List the callers', 'SUBAGENT', 3, 'COMPLETED', 0),
  (7, 1, 'An aside', 'SIDE_TASK', 1, 'COMPLETED', 0),
  (8, 1, 'Deleted', 'NORMAL', NULL, 'COMPLETED', 1),
  (9, 1, 'Child of the deleted one', 'SUBAGENT', 8, 'COMPLETED', 0),
  (10, 1, 'Child of nobody', 'SUBAGENT', 404, 'COMPLETED', 0),
  (11, 4, 'Of a deleted user', 'NORMAL', NULL, 'COMPLETED', 0),
  (12, 3, 'On a laptop', 'NORMAL', NULL, 'IDLE', 0),
  (13, 1, 'Its own parent', 'SUBAGENT', 13, 'IDLE', 0);
UPDATE session SET permission_level = 'FULL', workspace = '/usr' WHERE 3 IN (id, parent_session_id);
UPDATE session SET execution_mode = 'LOCAL', workspace = 'C:\\app', created_at = '0000-00-00 00:00:00' WHERE id = 12;

CREATE FUNCTION calling(id TEXT, name TEXT, arguments TEXT) RETURNS TEXT DETERMINISTIC
  RETURN JSON_ARRAY(JSON_OBJECT('id', id, 'function', JSON_OBJECT('name', name, 'arguments', arguments)));

-- The old tools, a repeated call id, a result without a call and a call without a result.
INSERT INTO message (id, session_id, role, content, tool_calls, tool_call_id) VALUES
  (1, 1, 'USER', '[{"type":"text","text":"[[old]] 为什么这么慢？"},{"type":"image_url","image_url":{"url":"https://img.example/1.png"}}]', NULL, NULL),
  (2, 2, 'USER', '[[old child]] Find the cache', NULL, NULL),
  (3, 2, 'ASSISTANT', 'It is in cache.ts.', NULL, NULL),
  (4, 1, 'ASSISTANT', NULL, calling('c', 'delegate', '{"agent_type":"researcher","task":"Find the cache"}'), NULL),
  (5, 1, 'TOOL', '{"success":true,"cancelled":false,"child_session_id":2,"result":"It is in cache.ts.","rounds":2,"tool_calls":1}', NULL, 'c'),
  (6, 2, 'USER', 'And its size?', NULL, NULL),
  (7, 1, 'ASSISTANT', '', calling('c', 'delegate_followup', '{"child_session_id":"2","task":"And its size?"}'), NULL),
  (8, 1, 'TOOL', '{"success":false,"cancelled":true,"child_session_id":2,"result":"子代理已随父会话取消"}', NULL, 'c'),
  (9, 1, 'USER', 'Edited away', NULL, NULL),
  (10, 1, 'USER', '[1,2,3]', NULL, NULL),
  (11, 1, 'TOOL', 'Tool execution failed: lost', NULL, 'nobody'),
  (12, 1, 'ASSISTANT', NULL, calling('t', 'task_update', '{"task_id":1}'), NULL),
  (13, 1, 'NARRATOR', 'A role that does not exist', NULL, NULL),
  (14, 1, 'ASSISTANT', 'Calls that are no list', '{"id":"x"}', NULL),
  (15, 1, 'ASSISTANT', 'The cache is too small.', NULL, NULL);
UPDATE message SET deleted = 1 WHERE id = 9;
UPDATE message SET thinking_content = 'So it misses.', metadata = '{"runError":1}' WHERE id = 15;

-- A correction, a report between a call and its result, and a last call that is cut short.
INSERT INTO message (id, session_id, role, content, tool_calls, tool_call_id, metadata) VALUES
  (20, 3, 'USER', '[[new]] Raise the timeout', NULL, NULL, NULL),
  (21, 4, 'USER', '[[new child]] Set it to 30', NULL, NULL, NULL),
  (22, 3, 'ASSISTANT', NULL, calling('s', 'spawn_subagent', '{"agent_type":"worker","task":"Set it to 30"}'), NULL, NULL),
  (23, 3, 'TOOL', '{"success":true,"task_id":3,"child_session_id":4,"status":"RUNNING"}', NULL, 's', NULL),
  (24, 4, 'ASSISTANT', '上一轮已中断', NULL, NULL, '{"subagentCorrectionInterrupted":true}'),
  (25, 4, 'USER', 'No, 60', NULL, NULL, NULL),
  (26, 4, 'ASSISTANT', NULL, calling('e', 'edit_file', '{"path":"app.ini","old_string":"10","new_string":"60"}'), NULL, NULL),
  (27, 4, 'TOOL', '{"success":true}', NULL, 'e', NULL),
  (28, 4, 'ASSISTANT', 'SET TO 60', NULL, NULL, NULL),
  (29, 3, 'ASSISTANT', NULL, calling('f', 'subagent_followup', '{"child_session_id":4,"task":"No, 60"}'), NULL, NULL),
  (30, 3, 'ASSISTANT', 'worker: SET TO 60', NULL, NULL, '{"backgroundSubagentCompletion":{"childSessionId":4,"executionId":4,"status":"COMPLETED"}}'),
  (31, 3, 'TOOL', '{"success":true,"task_id":4,"child_session_id":4,"status":"RUNNING","corrected":true}', NULL, 'f', NULL),
  (32, 6, 'USER', 'List the callers', NULL, NULL, NULL),
  (33, 6, 'ASSISTANT', 'THREE CALLERS', NULL, NULL, NULL),
  (34, 3, 'ASSISTANT', NULL, calling('d', 'delegate', '{"agent_type":"reviewer","task":"Che'), NULL, NULL),
  (35, 5, 'USER', 'Check it', NULL, NULL, NULL);

INSERT INTO message (id, session_id, role, content) VALUES
  (40, 7, 'USER', 'What is an LRU?'), (41, 9, 'USER', 'An orphan'), (42, 404, 'USER', 'In no session'),
  (43, 12, 'USER', 'Hello');
UPDATE message SET created_at = '0000-00-00 00:00:00' WHERE id = 43;

INSERT INTO subagent_execution (id, parent_session_id, child_session_id, agent_type, invocation_type,
  parent_tool_call_id, task_description, status, delivery_status, result, execution_start_message_id, final_message_id)
VALUES
  (1, 1, 2, NULL, NULL, NULL, 'Find the cache', 'COMPLETED', 'LEGACY', 'It is in cache.ts.', NULL, NULL),
  (2, 1, 2, 'explorer', NULL, NULL, 'And its size?', 'CANCELLED', 'PENDING', '子代理已随父会话取消', NULL, NULL),
  (3, 3, 4, 'worker', 'BACKGROUND', 's', 'Set it to 30', 'CANCELLED', 'SUPPRESSED', '后台子代理因纠偏中断', 21, NULL),
  (4, 3, 4, 'worker', 'FOLLOWUP', 'f', 'No, 60', 'COMPLETED', 'PENDING', 'SET TO 60', 25, 28),
  (5, 3, 5, 'reviewer', 'DELEGATE', 'd', 'Check it', 'RECOVERING', 'DELIVERED', NULL, 35, NULL),
  (6, 3, 6, 'explorer', 'BACKGROUND', 'x', 'List the callers', 'COMPLETED', 'PENDING', 'THREE CALLERS', 32, 33),
  (7, 8, 9, 'coder', 'DELEGATE', NULL, 'Of the deleted one', 'COMPLETED', 'LEGACY', 'Done', NULL, NULL),
  (8, 3, 6, 'explorer', 'FOLLOWUP', NULL, 'A status that does not exist', 'PAUSED', 'PENDING', NULL, NULL, NULL);
UPDATE subagent_execution SET completed_at = '2026-03-02 07:55:00' WHERE status = 'COMPLETED';

INSERT INTO message_file_change (id, message_id, session_id, file_path, change_type, before_content, after_content)
VALUES
  (1, 26, 4, '/usr/app.ini', 'MODIFIED', 'timeout=10\n', 'timeout=60\n'),
  (2, 30, 3, '/usr/app.ini', 'MODIFIED', 'timeout=10\n', 'timeout=60\n'),
  (3, 9, 1, 'gone.txt', 'CREATED', NULL, 'gone\n');
