<!-- Executions across users, newest first, with links to their transcripts. -->
<script setup lang="ts">
import { RefreshCw, SearchX } from '@lucide/vue'
import EmptyState from '../controls/EmptyState.vue'
import LoadFailure from '../controls/LoadFailure.vue'
import LoadingLines from '../controls/LoadingLines.vue'
import StateMark from '../controls/StateMark.vue'
import { formatDuration, formatMoment, formatTokens, t } from '../locales'
import type { AuditedExecution } from '../server/wire'
import PageHeader from '../shell/PageHeader.vue'
import { hrefOf } from '../shell/route'
import { stateOf } from '../subagents/state'
import { spanOf } from '../subagents/timeline'
import { firstLine } from '../transcript/excerpts'
import AuditFilters from './AuditFilters.vue'
import { error, loadExecutions, nextCursor, rows } from './executions'

const COLUMNS = ['started', 'userId', 'task', 'invocationType', 'status', 'duration', 'tokens', 'transcripts'] as const

function durationOf(row: AuditedExecution): string {
  const { start, end } = spanOf(row, Date.now())
  return formatDuration(end - start)
}

// Coming back from a transcript keeps the pages already read.
if (!rows.value) void loadExecutions()
</script>

<template>
  <PageHeader :title="t('audit.title')">
    <button type="button" class="button quiet small" @click="loadExecutions()">
      <RefreshCw />{{ t('audit.refresh') }}
    </button>
  </PageHeader>
  <AuditFilters />
  <div class="results" tabindex="0" role="region" :aria-label="t('audit.executions')">
    <LoadFailure v-if="error" :reason="error" @retry="loadExecutions()" />
    <LoadingLines v-else-if="!rows" />
    <EmptyState v-else-if="rows.length === 0" :icon="SearchX" :title="t('audit.none')" :text="t('audit.noneHint')" />
    <table v-else>
      <thead class="meta">
        <tr>
          <th v-for="column in COLUMNS" :key="column" scope="col">{{ t(`audit.${column}`) }}</th>
        </tr>
      </thead>
      <tbody>
        <tr v-for="row in rows" :key="row.id">
          <td class="meta">{{ formatMoment(row.startedAt) }}</td>
          <td>{{ row.userName }}</td>
          <td class="task clip" :title="firstLine(row.taskDescription)">
            <b>{{ row.agentType }}</b> {{ firstLine(row.taskDescription) }}
          </td>
          <td>{{ t(`invocation.${row.invocationType}`) }}</td>
          <td><StateMark :state="stateOf(row.status, row.endReason)" named /></td>
          <td class="meta">{{ durationOf(row) }}</td>
          <td class="meta">{{ formatTokens(row.totalPromptTokens + row.totalCompletionTokens) }}</td>
          <td>
            <!-- Deleting a session erases the texts of its executions. -->
            <span v-if="!row.taskDescription" class="meta">{{ t('audit.deleted') }}</span>
            <span v-else class="line">
              <a :href="hrefOf({ page: 'audit', id: row.childSessionId })">{{
                t('audit.child', { id: row.childSessionId })
              }}</a>
              <a :href="hrefOf({ page: 'audit', id: row.parentSessionId })">{{
                t('audit.parent', { id: row.parentSessionId })
              }}</a>
            </span>
          </td>
        </tr>
      </tbody>
    </table>
    <button v-if="!error && nextCursor != null" type="button" class="button more" @click="loadExecutions(true)">
      {{ t('action.more') }}
    </button>
  </div>
</template>

<style scoped>
.results {
  flex: 1;
  overflow: auto;
  padding: 0 16px 16px;
}
table {
  width: 100%;
  border-spacing: 0;
  white-space: nowrap;
}
th,
td {
  padding: 7px 16px 7px 0;
  border-bottom: 1px solid var(--line);
  text-align: start;
}
th {
  position: sticky;
  z-index: 1;
  top: 0;
  background: var(--page);
}
th,
b {
  font-weight: 550;
}
.mark {
  display: flex;
}
.task {
  width: 100%;
  min-width: 180px;
  max-width: 0;
}
.more {
  margin-top: 12px;
}
/* Scrolling sideways would hide the state and the links. */
@media (max-width: 640px) {
  table,
  tbody {
    display: block;
  }
  thead {
    display: none;
  }
  tr {
    display: flex;
    flex-wrap: wrap;
    align-items: center;
    gap: 2px 12px;
    padding-block: 8px;
    border-top: 1px solid var(--line);
  }
  td {
    padding: 0;
    border: 0;
  }
  .task {
    max-width: none;
  }
}
</style>
