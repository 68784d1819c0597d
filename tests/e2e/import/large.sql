-- A generated history of @messages messages, for MariaDB. Each conversation has 20, and a child with 20 more.
-- Ten conversations at a time take turns, as on a busy server.

INSERT INTO user (id, username) SELECT seq, IF(seq = 1, 'admin', CONCAT('user', seq)) FROM seq_1_to_50;

INSERT INTO session (id, user_id, title, session_type, parent_session_id, phase, workspace)
SELECT seq + 1, seq DIV 2 % 50 + 1, CONCAT('Session ', seq + 1), IF(seq % 2, 'SUBAGENT', 'NORMAL'),
  IF(seq % 2, seq, NULL), 'COMPLETED', CONCAT('/var/mao/', seq DIV 2)
FROM seq_0_to_99999999 WHERE seq < @messages DIV 20;

INSERT INTO message (id, session_id, role, content, tool_calls, tool_call_id)
SELECT id, parent + turn DIV 20, ELT(turn % 4 + 1, 'USER', 'ASSISTANT', 'TOOL', 'ASSISTANT'),
  CASE
    WHEN turn = 2 THEN JSON_OBJECT('success', TRUE, 'child_session_id', parent + 1, 'result', REPEAT('Done. ', 50))
    WHEN turn % 4 = 2 THEN REPEAT(CONCAT('line ', id, ' of a file\n'), 50)
    WHEN turn % 4 = 1 THEN NULL
    ELSE REPEAT(CONCAT('Message ', id, ' 消息. '), 10)
  END,
  IF(turn % 4 = 1, JSON_ARRAY(JSON_OBJECT('id', CONCAT('call_', turn), 'function', IF(turn = 1,
    JSON_OBJECT('name', 'delegate', 'arguments', '{"agent_type":"worker","task":"Change it"}'),
    JSON_OBJECT('name', 'read_file', 'arguments', '{"path":"notes.txt"}')))), NULL),
  IF(turn % 4 = 2, CONCAT('call_', turn - 1), NULL)
FROM (
  SELECT seq + 1 AS id, (seq DIV 400 * 10 + seq % 10) * 2 + 1 AS parent, seq % 400 DIV 10 AS turn
  FROM seq_0_to_99999999 WHERE seq < @messages
) AS place;

INSERT INTO subagent_execution (id, parent_session_id, child_session_id, agent_type, task_description, status,
  delivery_status, result)
SELECT id DIV 2, parent_session_id, id, 'worker', 'Change it', IF(id % 100, 'COMPLETED', 'RUNNING'), 'LEGACY',
  REPEAT('Done. ', 50)
FROM session WHERE session_type = 'SUBAGENT';

INSERT INTO message_file_change (id, message_id, session_id, file_path, change_type, before_content, after_content)
SELECT session_id DIV 2, id, session_id, 'notes.txt', 'MODIFIED', 'one\ntwo\n', 'one\nthree\n'
FROM message WHERE (id - 1) % 400 DIV 10 = 21;
