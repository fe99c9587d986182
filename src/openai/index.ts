export { openaiChat, type OpenAIChatOptions } from './openai-chat.ts';
export { openai, type OpenAIOptions } from './openai.ts';
