-- The tables of a Mao database that the importer reads, with a few columns that it does not.
SET NAMES utf8mb4, sql_mode = '';

CREATE TABLE user (
  id BIGINT PRIMARY KEY, username VARCHAR(64) COLLATE utf8mb4_bin, password_hash VARCHAR(128),
  deleted TINYINT DEFAULT 0, created_at DATETIME DEFAULT '2026-03-01 08:00:00');

CREATE TABLE session (
  id BIGINT PRIMARY KEY, user_id BIGINT, agent_id BIGINT, title VARCHAR(256), session_type VARCHAR(20),
  parent_session_id BIGINT, phase VARCHAR(20), deleted TINYINT(1) DEFAULT 0,
  execution_mode VARCHAR(16) DEFAULT 'CLOUD', permission_level VARCHAR(20) DEFAULT 'SMART',
  workspace VARCHAR(512) DEFAULT '/var/mao/app',
  created_at DATETIME DEFAULT '2026-03-02 07:30:00', updated_at DATETIME DEFAULT '2026-03-02 09:00:00');

CREATE TABLE message (
  id BIGINT PRIMARY KEY, session_id BIGINT, role VARCHAR(20), content MEDIUMTEXT, thinking_content MEDIUMTEXT,
  tool_calls JSON, tool_call_id VARCHAR(128), metadata JSON, model_id BIGINT, deleted TINYINT DEFAULT 0,
  created_at DATETIME DEFAULT '2026-03-02 07:45:00');

CREATE TABLE subagent_execution (
  id BIGINT PRIMARY KEY, parent_session_id BIGINT, child_session_id BIGINT, agent_type VARCHAR(64),
  invocation_type VARCHAR(20), parent_tool_call_id VARCHAR(128), task_description TEXT, status VARCHAR(20),
  delivery_status VARCHAR(20), result MEDIUMTEXT, execution_start_message_id BIGINT, final_message_id BIGINT,
  total_rounds INT DEFAULT 2, total_tool_calls INT DEFAULT 1,
  total_prompt_tokens INT DEFAULT 300, total_completion_tokens INT DEFAULT 20,
  started_at DATETIME DEFAULT '2026-03-02 07:50:00', completed_at DATETIME);

CREATE TABLE message_file_change (
  id BIGINT PRIMARY KEY, message_id BIGINT, session_id BIGINT, file_path VARCHAR(512), change_type VARCHAR(16),
  lines_added INT DEFAULT 1, lines_deleted INT DEFAULT 1,
  before_content MEDIUMTEXT, after_content MEDIUMTEXT, patch_content MEDIUMTEXT);
