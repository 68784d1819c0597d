<!-- The audit's filters. -->
<script setup lang="ts">
import { computed, shallowRef } from 'vue'
import { t } from '../locales'
import { get } from '../server/rest'
import type { User } from '../server/wire'
import { report } from '../shell/alerts'
import { filters } from './executions'

const STATUSES = ['RUNNING', 'COMPLETED', 'FAILED', 'CANCELLED'] as const
const END_REASONS = ['CORRECTED', 'CANCELLED', 'PARENT_STOPPED'] as const
const INVOCATIONS = ['BACKGROUND', 'FOLLOWUP', 'DELEGATE'] as const

const users = shallowRef<User[]>([])
get<User[]>('/audit/users').then((all) => (users.value = all), report)

const choices = computed(
  () =>
    [
      ['userId', users.value.map(({ id, name }) => [String(id), name])],
      ['status', STATUSES.map((value) => [value, t(`state.${value}`)])],
      ['endReason', END_REASONS.map((value) => [value, t(`state.${value}`)])],
      ['invocationType', INVOCATIONS.map((value) => [value, t(`invocation.${value}`)])],
    ] as const,
)
</script>

<template>
  <div class="filters">
    <label v-for="[filter, options] in choices" :key="filter" class="field">
      <span class="label">{{ t(`audit.${filter}`) }}</span>
      <select v-model="filters[filter]" class="input">
        <option value="">{{ t('audit.any') }}</option>
        <option v-for="[value, name] in options" :key="value" :value>{{ name }}</option>
      </select>
    </label>
    <label v-for="end in ['from', 'to'] as const" :key="end" class="field">
      <span class="label">{{ t(`audit.${end}`) }}</span>
      <input v-model="filters[end]" class="input" type="date" />
    </label>
  </div>
</template>

<style scoped>
.filters {
  display: grid;
  grid-template-columns: repeat(auto-fit, minmax(136px, 1fr));
  gap: 8px 12px;
  padding: 12px 16px;
}
</style>
