<!-- Starts a side task. -->
<script setup lang="ts">
import { ref } from 'vue'
import MessageBox from '../controls/MessageBox.vue'
import ModalDialog from '../controls/ModalDialog.vue'
import { t } from '../locales'
import { reasonOf } from '../server/rest'
import { createSideTask } from './sessions'

const props = defineProps<{ parentId: number }>()
const emit = defineEmits<{ close: []; started: [sessionId: number] }>()

const content = ref('')
const inheritContext = ref(true)
const busy = ref(false)
const error = ref('')

async function start(): Promise<void> {
  if (busy.value || !content.value.trim()) return
  busy.value = true
  try {
    const side = await createSideTask(props.parentId, {
      content: content.value.trim(),
      inheritContext: inheritContext.value,
    })
    emit('started', side.id)
    emit('close')
  } catch (failure) {
    error.value = reasonOf(failure)
    busy.value = false
  }
}
</script>

<template>
  <ModalDialog :title="t('side.new')" @close="emit('close')">
    <form class="stack" @submit.prevent="start">
      <p class="muted">{{ t('side.about') }}</p>
      <MessageBox v-model="content" :label="t('composer.label')" :placeholder="t('side.placeholder')" tall />
      <label class="line"><input v-model="inheritContext" type="checkbox" />{{ t('side.inherit') }}</label>
      <p v-if="error" class="bad plain" role="alert">{{ error }}</p>
      <div class="line end">
        <button type="button" class="button" @click="emit('close')">{{ t('action.cancel') }}</button>
        <button type="submit" class="button primary" :disabled="busy || !content.trim()">
          {{ t('action.start') }}
        </button>
      </div>
    </form>
  </ModalDialog>
</template>
