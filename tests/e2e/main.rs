//! End-to-end tests: the real binary, driven as its clients drive it, against a provider that each test plays.

mod rig;

mod access;
mod agents;
mod approvals;
mod audit;
mod background;
mod background_server;
mod chaos;
mod chat;
mod cluster;
mod delegate;
mod doctor;
mod faults;
mod git;
mod images;
mod import;
mod local;
mod mcp_client;
mod mcp_official;
mod mcp_server;
mod namespaces;
mod postgres;
mod projects;
mod real_model;
mod releases;
mod rest;
mod restarts;
mod run;
mod sandbox;
mod shell;
mod sockets;
mod subagents;
mod telemetry;
mod terminal;
