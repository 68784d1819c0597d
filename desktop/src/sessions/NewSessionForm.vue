<!-- Creates a session with its model, mode, permission level and workspace, and sends its first message. -->
<script setup lang="ts">
import { useLocalStorage } from '@vueuse/core'
import { computed, ref } from 'vue'
import { user } from '../account/account'
import { useOwnStorage } from '../account/storage'
import MessageBox from '../controls/MessageBox.vue'
import AttachButton from '../images/AttachButton.vue'
import AttachedImages from '../images/AttachedImages.vue'
import { attachedTo, takeAttached } from '../images/attachments'
import { t } from '../locales'
import { reasonOf } from '../server/rest'
import type { ExecutionMode, PermissionLevel } from '../server/wire'
import { go } from '../shell/route'
import { sendMessage } from './drafts'
import ExecutorHint from './ExecutorHint.vue'
import { modelOptions, models } from './models'
import { permissionOptions } from './permissions'
import { createSession } from './sessions'

const MODES: ExecutionMode[] = ['CLOUD', 'LOCAL']

const task = useOwnStorage('task', '')
// The next session is most often in the same place as the last. The permission level starts afresh.
const last = useLocalStorage(`midcourse.new.${user.value?.id}`, {
  mode: 'CLOUD' as ExecutionMode,
  CLOUD: '',
  LOCAL: '',
})
const chosenLevel = ref<PermissionLevel>('READ_WRITE')
const chosenModel = ref<string>()
const busy = ref(false)
const error = ref('')

const mode = computed(() => last.value.mode)
const levels = computed(() => permissionOptions(mode.value))
const level = computed({
  get: () => (levels.value.some(({ value }) => value === chosenLevel.value) ? chosenLevel.value : 'READ_WRITE'),
  set: (value) => (chosenLevel.value = value),
})
const model = computed({
  get: () => chosenModel.value ?? models.value.find(({ isDefault }) => isDefault)?.name,
  set: (name) => (chosenModel.value = name),
})
const hasMessage = computed(() => task.value.trim() !== '' || attachedTo(0).length > 0)
const namesFolder = computed(() => mode.value === 'LOCAL' || user.value?.isAdmin)

async function create(): Promise<void> {
  if (busy.value) return
  busy.value = true
  try {
    const { id } = await createSession({
      executionMode: mode.value,
      permissionLevel: level.value,
      workspace: (namesFolder.value && last.value[mode.value].trim()) || undefined,
      modelName: model.value,
    })
    if (hasMessage.value) sendMessage(id, task.value.trim(), takeAttached(0))
    task.value = ''
    go({ page: 'session', id })
  } catch (failure) {
    error.value = reasonOf(failure)
    busy.value = false
  }
}
</script>

<template>
  <form class="stack" @submit.prevent="create">
    <MessageBox v-model="task" :label="t('form.task')" :placeholder="t('form.taskPlaceholder')" tall focused>
      <template #above><AttachedImages :session-id="0" /></template>
      <AttachButton :session-id="0" />
      <span class="keys grow clip meta">{{ t('form.keys') }}</span>
      <button type="submit" class="button primary" :disabled="busy">
        {{ t(hasMessage ? 'action.start' : 'form.create') }}
      </button>
    </MessageBox>
    <p v-if="error" class="bad plain" role="alert">{{ error }}</p>

    <div class="options">
      <label class="field">
        <span class="label">{{ t('form.model') }}</span>
        <select v-model="model" class="input">
          <option v-for="{ value, name } in modelOptions" :key="value" :value>{{ name }}</option>
        </select>
      </label>
      <label class="field">
        <span class="label">{{ t('form.mode') }}</span>
        <select v-model="last.mode" class="input">
          <option v-for="value in MODES" :key="value" :value>{{ t(`mode.${value}`) }}</option>
        </select>
      </label>
      <label class="field">
        <span class="label">{{ t('form.permission') }}</span>
        <select v-model="level" class="input">
          <option v-for="{ value, name } in levels" :key="value" :value>{{ name }}</option>
        </select>
      </label>
    </div>
    <label v-if="namesFolder" class="field">
      <span class="label">{{ t('form.workspace') }}</span>
      <input
        v-model="last[mode]"
        class="input"
        spellcheck="false"
        autocapitalize="off"
        :required="mode === 'LOCAL'"
        :placeholder="t(`workspace.${mode}`)"
      />
    </label>
    <p class="meta">
      {{ namesFolder ? '' : t('workspace.managed') }} {{ levels.find(({ value }) => value === level)?.hint }}
    </p>
    <ExecutorHint v-if="mode === 'LOCAL'" />
  </form>
</template>

<style scoped>
.options {
  display: grid;
  grid-template-columns: repeat(auto-fit, minmax(150px, 1fr));
  gap: 12px;
  margin-top: 4px;
}
@media (pointer: coarse) {
  .keys {
    visibility: hidden;
  }
}
</style>
