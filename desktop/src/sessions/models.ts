// The models that the server offers.

import { computed, shallowRef } from 'vue'
import { t } from '../locales'
import { get } from '../server/rest'
import { onFrame } from '../server/socket'
import type { ModelInfo } from '../server/wire'
import { report } from '../shell/alerts'

export const DEMO_MODEL = 'demo'

export const models = shallowRef<ModelInfo[]>([])

export const modelOptions = computed(() =>
  models.value.map(({ name, modelId, scripted }) => ({
    value: name,
    name: scripted ? t('demo.model', { name }) : modelId === name ? name : `${name} (${modelId})`,
  })),
)

export const isScripted = (name: string): boolean =>
  models.value.find((model) => model.name === name)?.scripted ?? name === DEMO_MODEL

// A server that has restarted may offer others.
onFrame((frame) => {
  if (frame.type === 'connected') get<ModelInfo[]>('/models/active').then((list) => (models.value = list), report)
})
